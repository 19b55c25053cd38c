/* Programs on three ranks that count on buffers or on early collectives, and others that only seem to. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#define IF(name) if (!strcmp(argv[1], name))
#define SEND(to, tag) MPI_Send(&rank, 1, MPI_INT, to, tag, MPI_COMM_WORLD)
#define RECV(from, tag) MPI_Recv(&value, 1, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
#define ISEND(to) MPI_Isend(&rank, 1, MPI_INT, to, 0, MPI_COMM_WORLD, &request)
#define WAIT() MPI_Wait(&request, MPI_STATUS_IGNORE)
#define BARRIER() MPI_Barrier(MPI_COMM_WORLD)

enum { STEPS = 1000 };
static int rank, left, right, value, flag;
static MPI_Request request;

static void *send_right(void *result)
{
    SEND(right, 0);
    return result;
}

static void unsafe(char **argv)
{
    IF("ring") {
        /* A poll in an earlier phase excuses nothing. */
        MPI_Iprobe(left, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE), BARRIER();
        SEND(right, 0); /* ring */
        RECV(left, 0);
    }
    IF("self") {
        ISEND(rank); /* self */
        WAIT();
        RECV(rank, 0);
    }
    IF("tags") for (int step = 0; step < STEPS; step++) {
        if (rank == 0) {
            SEND(1, 0); /* tags */
            SEND(1, 1);
        } else if (rank == 1) {
            RECV(0, 1), RECV(0, 0);
        }
    }
    IF("barrier") {
        if (rank == 0)
            SEND(1, 0); /* barrier */
        for (int step = 0; step < STEPS; step++)
            BARRIER();
        if (rank == 1)
            RECV(0, 0);
    }
    IF("bcast") {
        if (rank == 1)
            RECV(0, 0);
        MPI_Bcast(&flag, 1, MPI_INT, 0, MPI_COMM_WORLD); /* bcast */
        if (rank == 0)
            SEND(1, 0);
    }
    IF("ibcast") {
        if (rank == 1)
            RECV(0, 0);
        MPI_Ibcast(&flag, 1, MPI_INT, 0, MPI_COMM_WORLD, &request); /* ibcast */
        WAIT();
        if (rank == 0)
            SEND(1, 0);
    }
}

static void safe(char **argv)
{
    IF("chain") for (int step = 0; step < STEPS; step++) {
        if (rank > 0)
            RECV(left, 0);
        if (rank < 2)
            SEND(right, 0);
        MPI_Bcast(&flag, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    IF("later") ISEND(right), BARRIER(), RECV(left, 0), WAIT();
    IF("bsend") {
        char room[4 + MPI_BSEND_OVERHEAD], *old;
        MPI_Buffer_attach(room, sizeof room);
        MPI_Bsend(&rank, 1, MPI_INT, right, 0, MPI_COMM_WORLD), RECV(left, 0);
        MPI_Buffer_detach(&old, &value);
    }
    IF("test") {
        ISEND(right);
        MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
        if (flag)
            WAIT();
        RECV(left, 0), WAIT();
    }
    IF("probe") {
        if (rank == 0)
            SEND(1, 0), SEND(1, 1);
        for (int turn = 1, left = rank == 1 ? 2 : 0; left; turn++) {
            MPI_Iprobe(0, turn % 2, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
            if (flag)
                RECV(0, turn % 2), left--;
        }
    }
    IF("drain") {
        int sends = rank == 1 ? 20 : 0, receives = rank == 0 ? 20 : 0, is_done = 0;
        while (sends--)
            SEND(0, 0);
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
        while (!is_done) {
            MPI_Iprobe(1, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
            if (flag)
                RECV(1, 0), receives--;
            MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        }
        BARRIER();
        while (receives--)
            RECV(1, 0);
    }
    IF("held") {
        if (rank == 0)
            RECV(MPI_ANY_SOURCE, 0), RECV(2, 1), RECV(MPI_ANY_SOURCE, 0);
        if (rank == 2)
            MPI_Ssend(&rank, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
        if (rank)
            SEND(0, 0);
    }
    IF("relay") {
        if (rank == 0)
            SEND(1, 0), SEND(2, 0);
        if (rank == 2)
            RECV(0, 0), SEND(1, 0);
        if (rank == 1)
            RECV(MPI_ANY_SOURCE, 0), RECV(MPI_ANY_SOURCE, 0);
    }
    IF("turns") for (int sender = 1; sender < 3; sender++) {
        if (rank == sender)
            SEND(0, 0);
        if (rank == 0)
            RECV(MPI_ANY_SOURCE, 0);
        BARRIER();
    }
    IF("ordered") {
        if (rank == 0)
            MPI_Ssend(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD), SEND(2, 0);
        if (rank == 2)
            RECV(0, 0), SEND(1, 0);
        if (rank == 1)
            RECV(MPI_ANY_SOURCE, 0), RECV(MPI_ANY_SOURCE, 0);
    }
    IF("threads") {
        /* It is joined only to keep the two calls from overlapping. */
        pthread_t sender;
        pthread_create(&sender, NULL, send_right, NULL);
        pthread_join(sender, NULL);
        RECV(left, 0);
    }
}

int main(int argc, char **argv)
{
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &flag);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    left = (rank + 2) % 3, right = (rank + 1) % 3;
    unsafe(argv);
    safe(argv);
    IF("leak") SEND(right, 0), BARRIER();
    IF("backlog") {
        for (int step = 0; step < STEPS; step++)
            SEND(right, 0), BARRIER();
        for (int step = 0; step < STEPS; step++)
            RECV(left, 0);
    }
    IF("race") {
        if (rank)
            SEND(0, 0);
        for (int sender = 1; sender < 3 && !rank; sender++)
            RECV(MPI_ANY_SOURCE, 0); /* race */
    }
    IF("posted") {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        int values[2];
        for (int sender = 0; sender < 2 && !rank; sender++)
            MPI_Irecv(&values[sender], 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[sender]); /* posted */
        if (rank)
            SEND(0, 0);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
