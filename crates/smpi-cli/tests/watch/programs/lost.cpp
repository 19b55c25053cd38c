// What is lost, in each way to take it.
#include "scenario.h"

#include <malloc.h>
#include <new>
#include <thread>
#include <unistd.h>

struct Solver {
    MPI_Comm comm;
    double *work;
    Solver *next;
};

SCENARIO(structure_with_a_handle)
{
    auto *solver = new Solver(); // leak memory x2
    solver->work = new double[100];
    MPI_Comm_dup(MPI_COMM_WORLD, &solver->comm);
}

SCENARIO(cycle)
{
    auto *older = new Solver(); // leak memory x2
    older->next = new Solver();
    older->next->next = older;
    use(older);
}

SCENARIO(recursion)
{
    struct Tree {
        static void descend(int depth)
        {
            use(malloc(8)); // leak memory x254
            if (depth)
                descend(depth - 1), descend(depth - 1);
            use(&depth);
        }
    };
    Tree::descend(6);
}

SCENARIO(from_libc_beside_a_thread)
{
    std::thread(pause).detach();
    EACH(index, 3) {
        char *text;
        use(fopen("/dev/null", "r")); // leak memory x6
        index += asprintf(&text, "%d", index) < 0; // leak memory x6
    }
}

SCENARIO(aligned)
{
    struct alignas(256) Wide {
    };
    use(pvalloc(10)); // leak memory x2
    use(new Wide); // leak memory x2
    use(new (std::nothrow) char[3]); // leak memory x2
}

SCENARIO(in_a_callback)
{
    auto copy = [](MPI_Comm, int, void *, void *, void *, int *is_copied) {
        use(new int); // leak memory x2
        return *is_copied = MPI_SUCCESS;
    };
    int key;
    MPI_Comm comm;
    MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);
}

SCENARIO(message_never_received)
{
    MPI_Send(&rank, 1, MPI_INT, peer, 5, MPI_COMM_WORLD); // leak message x2
    step();
}

SCENARIO(freed_receive_never_matched)
{
    MPI_Request request;
    MPI_Irecv(&rank, 1, MPI_INT, peer, 5, MPI_COMM_WORLD, &request); // leak request x2
    MPI_Request_free(&request);
}
