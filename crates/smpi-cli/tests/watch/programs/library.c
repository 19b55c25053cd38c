/* A library that is built without debug information, and leaks by two inner paths. */
#include <mpi.h>

void solver_duplicate(MPI_Comm *comm)
{
    MPI_Comm_dup(MPI_COMM_WORLD, comm);
}

void solver_start(void)
{
    MPI_Comm rows, columns;
    solver_duplicate(&rows);
    solver_duplicate(&columns);
}

/* Keeps a request for each level, and frees them all. */
void solver_solve(int levels)
{
    MPI_Request requests[levels];
    for (int level = 0; level < levels; level++) {
        MPI_Recv_init(&levels, 1, MPI_INT, 0, level, MPI_COMM_WORLD, &requests[level]);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    while (levels--)
        MPI_Request_free(&requests[levels]);
}
