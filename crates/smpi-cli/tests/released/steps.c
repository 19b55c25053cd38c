/* Leaks a communicator and a block, and lets datatypes pile up. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Datatype types[60];
    MPI_Comm comm;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int step = 0; step < 60; step++) {
        void *volatile block = malloc(100);
        MPI_Type_contiguous(2, MPI_INT, &types[step]);
        MPI_Barrier(comm);
    }
    for (int step = 0; step < 60; step++)
        MPI_Type_free(&types[step]);
    argv[0] = malloc(7);
    return MPI_Finalize();
}
