/* No rank finalizes. Rank 0 is the last to leave, and with an argument it waits for one that has left. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, one = 1, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        for (double end = MPI_Wtime() + 0.01; MPI_Wtime() < end;)
            ;
        printf("%d\n", sum);
        if (argc > 1)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    return 0;
}
