/* Only two of these piles keep rising. All are freed in the end. */
#include <mpi.h>
#include <stdlib.h>

enum { STEPS = 60, CACHE = 30, TOOTH = 7, SET_UP = 500 };

int main(int argc, char **argv)
{
    static MPI_Info set_up[SET_UP], cache[CACHE], teeth[TOOTH];
    static MPI_Request sends[STEPS];
    static void *log[STEPS];
    int rank, number = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int index = 0; index < SET_UP; index++)
        MPI_Info_create(&set_up[index]);
    for (int step = 0; step < STEPS; step++) {
        log[step] = malloc(32 << 10); /* GROWTH memory */
        if (step < CACHE)
            MPI_Info_create(&cache[step]);
        MPI_Info_create(&teeth[step % TOOTH]);
        MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &sends[step]); /* GROWTH request */
        MPI_Recv(&number, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (step % TOOTH == TOOTH - 1 || step == STEPS - 1)
            for (int index = 0; index <= step % TOOTH; index++)
                MPI_Info_free(&teeth[index]);
    }
    for (int step = 0; step < STEPS; step++) {
        MPI_Wait(&sends[step], MPI_STATUS_IGNORE);
        free(log[step]);
    }
    for (int index = 0; index < CACHE; index++)
        MPI_Info_free(&cache[index]);
    for (int index = 0; index < SET_UP; index++)
        MPI_Info_free(&set_up[index]);
    MPI_Finalize();
    return 0;
}
