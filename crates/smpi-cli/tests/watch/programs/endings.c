/* Leaks an info object, and then the last rank ends in the way that the argument names. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int give_up(MPI_Comm comm, int key, void *value, void *state)
{
    abort(); /* finalize */
}

/* Each way through the levels is a stack of its own, and so takes room in the record. */
#define LEVEL(name, next) \
    static void name(int turns) \
    { \
        if (turns % 4 == 0) next(turns / 4); \
        if (turns % 4 == 1) next(turns / 4); \
        if (turns % 4 == 2) next(turns / 4); \
        if (turns % 4 == 3) next(turns / 4); \
    }
#define ALLOCATE(turns) free(malloc(1))
LEVEL(sixth, ALLOCATE) LEVEL(fifth, sixth) LEVEL(fourth, fifth) LEVEL(third, fourth) LEVEL(second, third) LEVEL(first, second)

int main(int argc, char **argv)
{
    int rank, size, key;
    MPI_Info info;
    MPI_Datatype type, copy;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(argv[1], "fatal"))
        MPI_Send(&key, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
    MPI_Info_create(&info); /* leak */
    MPI_Type_contiguous(2, MPI_INT, &type); /* created */
    copy = type;
    MPI_Type_free(&type);
    MPI_Barrier(MPI_COMM_WORLD);

    const char *way = rank == size - 1 ? argv[1] : "";
    if (!strcmp(way, "kill"))
        raise(SIGKILL);
    if (!strcmp(way, "crash"))
        *(volatile int *)NULL = 1; /* crash */
    if (!strcmp(way, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 7); /* abort */
    if (!strcmp(way, "exit"))
        exit(0); /* exit */
    if (!strcmp(way, "twice"))
        MPI_Type_free(&copy); /* twice */
    if (!strcmp(way, "use"))
        MPI_Type_size(copy, &size); /* use */
    if (!strcmp(way, "finalize")) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, give_up, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        MPI_Comm_free_keyval(&key);
    }
    if (!strcmp(way, "wait") || !strcmp(way, "hang"))
        dprintf(1, "waiting\n");
    if (!strcmp(way, "wait"))
        getchar();
    if (!strcmp(way, "hang"))
        sleep(60);
    if (!strcmp(way, "full")) {
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, 1});
        for (int turns = 0; turns < 4096; turns++)
            first(turns);
    }
    for (int round = atoi(way); round > 0; round--) {
        MPI_Type_contiguous(2, MPI_INT, &type);
        MPI_Type_free(&type);
        free(malloc(8));
        MPI_Barrier(MPI_COMM_SELF);
    }
    MPI_Finalize();
    if (!strcmp(way, "_exit"))
        _exit(0);
    return strcmp(way, "status") ? 0 : 5;
}
