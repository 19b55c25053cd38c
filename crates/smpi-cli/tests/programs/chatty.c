/* Ranks that compute for uneven times, race for wildcard receives, and print on both streams as they go. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { STEPS = 12 };

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Datatype leaked;
    puts("starting");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < STEPS; step++) {
        int value = rank * step, sum;
        MPI_Status status;
        printf("rank %d starts step %d", rank, step);
        fflush(stdout);
        for (volatile int turns = getpid() * 7919u * (step + 1) % 50000; turns; turns--)
            ;
        printf(" at %.9f\n", MPI_Wtime());
        if (rank != step % size)
            MPI_Send(&value, 1, MPI_INT, step % size, step, MPI_COMM_WORLD);
        for (int others = 1; rank == step % size && others < size; others++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, step, MPI_COMM_WORLD, &status);
            fprintf(stderr, "rank %d hears from %d\n", rank, status.MPI_SOURCE);
        }
        if (step % 3 == 0) {
            MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            printf("rank %d has %d\n", rank, sum);
        }
    }
    MPI_Type_contiguous(2, MPI_INT, &leaked);
    MPI_Finalize();
    printf("rank %d ends\n", rank);
    return 0;
}
