/* Two ranks wait outside MPI, in the way that the argument names. */
#include <assert.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define IF(name) if (!strcmp(argv[1], name))

static void post(int rank)
{
    fclose(fopen(rank ? "one" : "zero", "w"));
}

static void await(int rank)
{
    while (access(rank ? "one" : "zero", F_OK))
        ;
}

static void take_turns(int rank)
{
    int unit;
    atomic_int *turn;
    MPI_Aint bytes;
    MPI_Win window;
    MPI_Win_allocate_shared(rank ? 0 : sizeof *turn, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &turn, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &turn);
    for (int own = rank; own < 40; own += 2) {
        while (*turn != own)
            ;
        /* Time passes for a message, which the rank that spins must not hold up. */
        MPI_Sendrecv_replace(&unit, 1, MPI_INT, rank, 0, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        *turn = own + 1;
    }
    MPI_Win_free(&window);
}

static void add(void *left, void *right, int *count, MPI_Datatype *datatype)
{
    assert(*count == 1 && *datatype == MPI_INT);
    *(int *)right += *(int *)left;
}

int main(int argc, char **argv)
{
    int rank, value = 7;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    IF("together") post(rank), await(!rank);
    IF("after") {
        /* They leave these at different simulated times. */
        MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        assert(value == 1);
        post(rank), await(!rank);
        MPI_Barrier(MPI_COMM_WORLD);
        unlink(rank ? "zero" : "one");
        while (!access(rank ? "one" : "zero", F_OK))
            ;
    }
    IF("window") take_turns(rank);
    IF("queued") {
        MPI_Sendrecv_replace(&value, 1, MPI_INT, !rank, 0, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) {
            MPI_Isend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
            await(1);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            post(1);
        }
    }
    IF("op") {
        MPI_Op op;
        MPI_Op_create(add, 1, &op);
        MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
        if (rank == 0)
            await(1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        assert(value == 14);
        post(rank);
        MPI_Op_free(&op);
    }
    IF("budget") for (int is_spent = 0; !is_spent;) {
        for (volatile int turns = rank ? 0 : 5000000; turns; turns--)
            ;
        is_spent = MPI_Wtime() > 1;
        MPI_Bcast(&is_spent, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    IF("_exit") {
        if (rank == 0) {
            /* The probe asks about the first message, which would flush the queue. */
            MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
            MPI_Isend(&(int){42}, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
            _exit(0);
        }
        for (int message = 0; message < 2; message++)
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("%d\n", value);
    }
    return MPI_Finalize();
}
