/* Two ranks at MPI_THREAD_MULTIPLE, whose threads do what the argument names. */
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define IF(name) if (!strcmp(argv[1], name))

enum { THREADS = 4, ROUNDS = 50 };

static int rank;
static MPI_Comm comms[THREADS];
static MPI_Datatype pair;
static MPI_Op op;

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    for (int index = 0; index < 2 * *count; index++)
        ((int *)inout)[index] += ((int *)in)[index];
}

static void *work(void *comm)
{
    for (int round = 0; round < ROUNDS; round++) {
        int mine[2] = {round, rank}, theirs[2];
        MPI_Request request;
        MPI_Status status;
        MPI_Issend(mine, 1, pair, !rank, round, *(MPI_Comm *)comm, &request);
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, *(MPI_Comm *)comm, &status);
        MPI_Recv(theirs, 1, pair, !rank, status.MPI_TAG, *(MPI_Comm *)comm, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        assert(theirs[0] == round && theirs[1] == !rank);
        MPI_Allreduce(mine, theirs, 1, pair, op, *(MPI_Comm *)comm);
        assert(theirs[0] == 2 * round && theirs[1] == 1);
    }
    return NULL;
}

static void *send_late(void *unused)
{
    usleep(300000);
    MPI_Send(&rank, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD);
    return NULL;
}

static void *receive(void *unused)
{
    MPI_Recv(&(int){0}, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* deadlock */
    return NULL;
}

int main(int argc, char **argv)
{
    int level;
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    assert(level == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    IF("many") {
        for (int thread = 0; thread < THREADS; thread++)
            MPI_Comm_dup(MPI_COMM_WORLD, &comms[thread]);
        /* These are queued, and the threads count on them. */
        MPI_Type_contiguous(2, MPI_INT, &pair);
        MPI_Type_commit(&pair);
        MPI_Op_create(add, 1, &op);
        for (int thread = 0; thread < THREADS; thread++)
            pthread_create(&threads[thread], NULL, work, &comms[thread]);
        for (int thread = 0; thread < THREADS; thread++) {
            pthread_join(threads[thread], NULL);
            MPI_Comm_free(&comms[thread]);
        }
        MPI_Op_free(&op);
        MPI_Type_free(&pair);
    }
    IF("late") {
        pthread_create(threads, NULL, send_late, NULL);
        receive(NULL);
        pthread_join(threads[0], NULL);
    }
    IF("deadlock") {
        pthread_create(threads, NULL, receive, NULL);
        receive(NULL);
    }
    IF("alone") MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
