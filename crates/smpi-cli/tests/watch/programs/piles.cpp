// What piles up. Most of it is freed in the end.
#include "scenario.h"

#include <vector>

SCENARIO(bytes_of_one_vector)
{
    std::vector<char> history;
    EACH(index, STEPS) history.insert(history.end(), 64 << 10, 'x'), step(); // growth memory
}

SCENARIO(reachable_list)
{
    static void **head;
    EACH(index, 20) {
        void **node = (void **)calloc(2, sizeof *node); // leak memory x40
        node[0] = head, node[1] = malloc(10), head = node;
        use(head), step();
    }
}

SCENARIO(one_late_waitall)
{
    static MPI_Request sends[1000];
    int got;
    EACH(index, rank ? 0 : 1000) MPI_Isend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, sends + index); // growth request
    EACH(index, rank ? 1000 : 0) MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(rank ? 0 : 1000, sends, MPI_STATUSES_IGNORE);
}

SCENARIO(after_a_spin_up_and_before_output)
{
    MPI_Info infos[STEPS];
    EACH(index, STEPS) step();
    EACH(index, STEPS) MPI_Info_create(infos + index), step(); // growth info
    EACH(index, STEPS / 2) MPI_Bcast(&index, 1, MPI_INT, 0, MPI_COMM_WORLD);
    EACH(index, STEPS) MPI_Info_free(infos + index);
}

SCENARIO(in_a_loop_of_file_writes)
{
    MPI_Datatype types[STEPS];
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    EACH(index, STEPS) {
        MPI_Type_contiguous(1, MPI_INT, types + index); // growth datatype
        MPI_File_write_at(file, 8 * index + 4 * rank, &index, 1, MPI_INT, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    EACH(index, STEPS) MPI_Type_free(types + index);
}

SCENARIO(backlog)
{
    int got;
    EACH(index, STEPS) {
        EACH(copy, rank ? 2 : 0) MPI_Send(&index, 1, MPI_INT, 0, 0, MPI_COMM_WORLD); // growth message
        EACH(copy, rank ? 0 : 1) MPI_Recv(&got, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        step();
    }
    EACH(index, rank ? 0 : STEPS) MPI_Recv(&got, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

SCENARIO(attached_regions)
{
    static char regions[50][8192];
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    EACH(index, 50) MPI_Win_attach(window, regions[index], 8), step(); // growth win
    EACH(index, 50) MPI_Win_detach(window, regions[index]);
    MPI_Win_free(&window);
}

SCENARIO(communicators)
{
    MPI_Comm comm;
    EACH(index, 40) MPI_Comm_dup(MPI_COMM_WORLD, &comm), step(); // leak comm x80
}

SCENARIO(reachable_list_then_output)
{
    static void *volatile blocks[20];
    EACH(index, 20) blocks[index] = malloc(10), step(); // leak memory x40
    EACH(index, 6) step();
}

SCENARIO(vector_filled_from_two_lines)
{
    std::vector<char> history;
    auto add = [&] {
        history.insert(history.end(), 60 << 10, 'x'); // growth memory
    };
    EACH(index, STEPS) {
        if (history.capacity() / (60 << 10) % 3 == 1)
            add();
        else
            add();
        step();
    }
}

SCENARIO(one_block_enlarged)
{
    void *block = NULL;
    EACH(index, STEPS) use(block = realloc(block, (index + 1) << 14)), step(); // growth memory
    free(block);
}
