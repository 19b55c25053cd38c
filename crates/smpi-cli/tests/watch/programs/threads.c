/* Threads create, complete and free at once, so that each is given values that another has just freed. */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 4, ROUNDS = 5000 };

static void *work(void *tag)
{
    int in, out = 0;
    MPI_Datatype type;
    MPI_Request requests[2];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Type_contiguous(2, MPI_INT, &type);
        MPI_Irecv(&in, 1, MPI_INT, 0, (long)tag, MPI_COMM_SELF, &requests[0]);
        MPI_Isend(&out, 1, MPI_INT, 0, (long)tag, MPI_COMM_SELF, &requests[1]);
        free(malloc(1 + round % 50));
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Type_free(&type);
        if (round == ROUNDS / 2)
            MPI_Type_dup(MPI_INT, &type); /* LEAK datatype x8 */
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int provided;
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    for (long index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, work, (void *)index);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    MPI_Finalize();
    return provided != MPI_THREAD_MULTIPLE;
}
