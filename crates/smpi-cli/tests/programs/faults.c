/* On rank 1 of two, does the wrong thing that its argument names. A comment marks the line to be reported. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define IF(name) if (rank == 1 && !strcmp(argv[1], name))

int main(int argc, char **argv)
{
    int rank, value, *volatile wild = (int *)0x7000;
    MPI_Datatype type, copy;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("%d\n", getpid());
    MPI_Type_contiguous(2, MPI_INT, &type);
    copy = type;
    MPI_Type_free(&type);
    IF("crash") *wild = 1; /* crash */
    IF("abort") MPI_Abort(MPI_COMM_WORLD, 7); /* abort */
    IF("exit") exit(0); /* exit */
    IF("send") MPI_Send(wild, 1, MPI_INT, 0, 0, MPI_COMM_WORLD); /* send */
    IF("isend") MPI_Isend(wild, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); /* isend */
    IF("result") MPI_Comm_test_inter(MPI_COMM_WORLD, wild); /* result */
    IF("wait") MPI_Wait((MPI_Request *)wild, MPI_STATUS_IGNORE); /* wait */
    IF("unmapped") {
        int *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MPI_Comm_test_inter(MPI_COMM_WORLD, page);
        munmap(page, 1);
        MPI_Comm_test_inter(MPI_COMM_WORLD, page); /* unmapped */
    }
    IF("twice") MPI_Type_free(&copy); /* twice */
    IF("stale") MPI_Send(&value, 0, copy, 0, 0, MPI_COMM_WORLD); /* stale */
    IF("barrier") {
        MPI_Comm comm, stale;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        stale = comm;
        MPI_Comm_free(&comm);
        MPI_Barrier(stale);
    }
    IF("poll") for (int polls = 0; polls < 50; polls++) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
    IF("deadlock") MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* deadlock */
    IF("hang") for (MPI_Wtime();;) pause(); /* hang */
    return MPI_Finalize();
}
