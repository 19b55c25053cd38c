// Jobs that can never end, and jobs that only look so for a while.
#include "scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

// Longer than it takes to end a deadlocked job.
enum { LONG_SECONDS = 9 };

static int numbers[1 << 20], others[4];
static MPI_Request requests[2];

SCENARIO(large_sends_head_to_head)
{
    MPI_Send(numbers, 1 << 20, MPI_INT, peer, 0, WORLD); // deadlock request
    MPI_Recv(numbers, 1 << 20, MPI_INT, peer, 0, WORLD, IGNORE);
}

SCENARIO(another_tag)
{
    if (rank)
        MPI_Send(numbers, 1, MPI_INT, 0, 7, WORLD); // misuse message
    else
        MPI_Recv(numbers, 1, MPI_INT, 1, 8, WORLD, IGNORE); // deadlock request
}

static void *rest(void *)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex), pthread_mutex_lock(&mutex);
    return NULL;
}

SCENARIO(waits_beside_an_idle_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, rest, NULL);
    MPI_Irecv(others, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, requests);
    MPI_Irecv(others + 1, 1, MPI_INT, peer, 0, WORLD, requests + 1);
    MPI_Send(numbers, 1, MPI_INT, peer, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); // deadlock request
}

SCENARIO(another_communicator)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Ibarrier(rank ? copy : WORLD, requests); // misuse comm
    MPI_Wait(requests, IGNORE); // deadlock request
}

SCENARIO(one_fence_too_many)
{
    MPI_Win window;
    int *base;
    MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, WORLD, &base, &window);
    if (rank)
        MPI_Win_fence(0, window); // deadlock request
    else
        MPI_Recv(numbers, 1, MPI_INT, 1, 0, WORLD, IGNORE); // deadlock request
}

static void add_slowly(void *, void *, int *, MPI_Datatype *)
{
    static int calls;
    sleep(calls++ ? 0 : LONG_SECONDS);
}

SCENARIO(slow_inside_a_collective)
{
    MPI_Op op;
    MPI_Op_create(add_slowly, 1, &op);
    MPI_Allreduce(numbers, others, 1, MPI_INT, op, WORLD);
    MPI_Op_free(&op);
}

static void *send_late(void *)
{
    sleep(LONG_SECONDS);
    MPI_Send(numbers, 1, MPI_INT, peer, 0, WORLD);
    return NULL;
}

SCENARIO(slow_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, send_late, NULL);
    MPI_Recv(others, 1, MPI_INT, peer, 0, WORLD, IGNORE);
    pthread_join(thread, NULL);
}

static sem_t rung;

static void *send_when_rung(void *)
{
    while (sem_wait(&rung))
        ;
    MPI_Send(numbers, 1, MPI_INT, peer, 0, WORLD);
    return NULL;
}

SCENARIO(slow_alarm)
{
    pthread_t thread;
    sem_init(&rung, 0, 0);
    signal(SIGALRM, [](int) { sem_post(&rung); });
    alarm(LONG_SECONDS);
    pthread_create(&thread, NULL, send_when_rung, NULL);
    MPI_Recv(others, 1, MPI_INT, peer, 0, WORLD, IGNORE);
    pthread_join(thread, NULL);
}

SCENARIO(slow_polling)
{
    int count, index;
    MPI_Irecv(others, 1, MPI_INT, peer, 0, WORLD, requests);
    for (double end = MPI_Wtime() + LONG_SECONDS; rank && MPI_Wtime() < end; usleep(1000))
        MPI_Testsome(1, requests, &count, &index, MPI_STATUSES_IGNORE);
    if (!rank)
        MPI_Wait(requests, IGNORE);
    MPI_Send(numbers, 1, MPI_INT, peer, 0, WORLD);
    MPI_Wait(requests, IGNORE);
}

static int send_at_last(MPI_Comm, int, void *, void *)
{
    return send_late(NULL), MPI_SUCCESS;
}

SCENARIO(slow_inside_finalize)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_at_last, &key, NULL);
    if (rank)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    else
        MPI_Recv(others, 1, MPI_INT, 1, 0, WORLD, IGNORE);
    MPI_Comm_free_keyval(&key);
}
