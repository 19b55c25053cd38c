/* A test program of a suite. Its first argument says what it does, and its second how many datatypes it leaks. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void make_datatypes(int leaked)
{
    for (int index = 0; index <= leaked; index++) {
        MPI_Datatype type;
        MPI_Type_contiguous(2, MPI_INT, &type); /* datatype */
        if (index == leaked)
            MPI_Type_free(&type);
    }
}

int main(int argc, char **argv)
{
    int rank, number = 0;
    MPI_Info info;
    MPI_Comm others = MPI_COMM_NULL;
    if (!strcmp(argv[1], "serial"))
        return 77;
    if (!strcmp(argv[1], "fork") && fork())
        return wait(&number) < 0 || number;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info_create(&info); /* info */
    if (!strcmp(argv[1], "abort"))
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(argv[1], "spawn")) {
#ifndef WITHOUT_SPAWN
        char *arguments[] = {"child", argv[2], NULL};
        MPI_Comm_spawn(argv[0], arguments, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
#endif
        MPI_Send(&number, 1, MPI_INT, 1, 0, others);
    } else {
        make_datatypes(argc > 2 ? atoi(argv[2]) : 0);
    }
    if (!strcmp(argv[1], "child")) {
        MPI_Comm_get_parent(&others);
        if (rank == 1)
            MPI_Recv(&number, 1, MPI_INT, 0, 0, others, MPI_STATUS_IGNORE);
    }
#ifndef WITHOUT_SPAWN
    if (others != MPI_COMM_NULL)
        MPI_Comm_disconnect(&others);
#endif
    if (!getenv("FORGET_INFO"))
        MPI_Info_free(&info);
    if (rank == 0)
        printf("ran %s\n", argv[1]);
    MPI_Finalize();
    return strcmp(argv[1], "skip") ? 0 : 77;
}
