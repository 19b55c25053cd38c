// Correct programs that look like leaks, growth or a deadlock.
#include "scenario.h"

#include <deque>
#include <dlfcn.h>
#include <map>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>

SCENARIO(singleton)
{
    static auto *names = new std::map<int, std::vector<int>>; // remark leak memory
    EACH(index, STEPS) (*names)[index % 5].assign(10, index), step();
}

SCENARIO(locals_of_a_thread_that_still_runs)
{
    static volatile bool is_ready;
    std::thread([] {
        thread_local std::vector<int> scratch(100);
        std::vector<int> local(100);
        for (is_ready = true;; pause())
            use(scratch.data()), use(local.data());
    }).detach();
    while (!is_ready)
        usleep(100);
}

SCENARIO(locals_at_exit)
{
    std::vector<double> field(1000); // remark leak memory
    use(field.data());
    MPI_Finalize();
    exit(0);
}

SCENARIO(pointer_into_the_middle)
{
    static double *volatile shifted;
    shifted = (double *)malloc(800) + 10; // remark leak memory
    use(shifted);
}

SCENARIO(pointer_in_a_mapping)
{
    // An MPI patches the function that it finds in this way, which has to be libc's.
    Dl_info module;
    if (!dladdr(dlsym(RTLD_DEFAULT, "munmap"), &module) || !strstr(module.dli_fname, "/libc"))
        abort();
    void **pool = (void **)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pool[7] = malloc(64); // remark leak memory
}

SCENARIO(log_left_open)
{
    fputs("started\n", fopen("/dev/null", "w")); // remark leak memory
}

SCENARIO(matrix_row_by_row)
{
    std::vector<double *> rows;
    EACH(row, 200) {
        rows.push_back(new double[50]()); // remark growth memory
        MPI_Bcast(rows.back(), 50, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    for (double *row : rows)
        delete[] row;
}

SCENARIO(window_of_recent_steps)
{
    std::deque<std::vector<char>> recent;
    EACH(index, 3 * STEPS) {
        recent.emplace_back(100 << 10);
        if (recent.size() > 40)
            recent.pop_front();
        step();
    }
}

SCENARIO(types_set_up_for_a_long_run)
{
    MPI_Datatype types[40];
    EACH(index, 40) MPI_Type_contiguous(index + 1, MPI_CHAR, types + index), MPI_Type_commit(types + index), step();
    char bytes[40] = {};
    EACH(index, STEPS) MPI_Bcast(bytes, 1, types[index % 40], 0, MPI_COMM_WORLD);
    EACH(index, 40) MPI_Type_free(types + index);
}

SCENARIO(sender_that_runs_ahead)
{
    EACH(index, 2000) rank ? MPI_Recv(&index, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                           : MPI_Send(&index, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
}

SCENARIO(wildcard_receives)
{
    EACH(index, STEPS) {
        MPI_Request request;
        int got;
        MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
        MPI_Send(&index, 1, MPI_INT, peer, index, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

SCENARIO(bounded_polling)
{
    int is_there;
    EACH(index, rank ? 0 : 200000) MPI_Iprobe(1, 0, MPI_COMM_WORLD, &is_there, MPI_STATUS_IGNORE);
    step();
}

SCENARIO(sweep_of_sizes)
{
    for (int bytes = 1 << 10; bytes <= 8 << 20; bytes *= 2) {
        std::vector<char> buffer(bytes);
        EACH(index, 10) use(buffer.data()), step();
    }
}
