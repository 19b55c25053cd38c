/* Stores into a pending receive buffer. With an argument, each comes after its wait. */
#include <mpi.h>

#define STORE(statement, wait) argc > 1 ? (wait, statement) : (statement, wait)
#define WAIT MPI_Wait(&request, MPI_STATUS_IGNORE)

int main(int argc, char **argv)
{
    int rank, both[2] = {0}, exposed = 0, got[2] = {0};
    MPI_Request request;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 20; step++) {
        MPI_Irecv(both, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, &request); /* receive */
        /* The message arrives in these calls, and its neighbour is free to change. */
        MPI_Ssend(&step, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
        both[1]++;
        MPI_Barrier(MPI_COMM_WORLD);
        STORE(both[0]++, WAIT);
    }
    MPI_Iallgather(&rank, 1, MPI_INT, both, 1, MPI_INT, MPI_COMM_WORLD, &request); /* collective */
    STORE(both[rank] = 9, WAIT);
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Get(got, 1, MPI_INT, !rank, 0, 1, MPI_INT, window); /* get */
    STORE(got[0] = 9, MPI_Win_fence(0, window));
    MPI_Win_free(&window);
    return MPI_Finalize();
}
