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
