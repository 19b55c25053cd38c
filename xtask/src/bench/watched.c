/* The programs that the watch benchmark times: `compute`, `datatypes`, `requests`, `blocks`, `live` or `leaks`, most with a count. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 100000, SWEEPS = 10 };

/* Each step takes a work array, smooths it, and exchanges an edge. */
static void compute(long steps)
{
    int rank, size;
    double edge = 1, got;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long step = 0; step < steps; step++) {
        double *cells = malloc(CELLS * sizeof *cells);
        for (int index = 0; index < CELLS; index++)
            cells[index] = edge + index % 7;
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            for (int index = 0; index + 2 < CELLS; index++)
                cells[index] = (cells[index + 1] + cells[index + 2]) / 2;
        MPI_Irecv(&got, 1, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(cells, 1, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Allreduce(&got, &edge, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        free(cells);
    }
    printf("%g\n", edge);
}

/* The next three do nothing but create and free, which is the worst case for any checker. */
static void datatypes(long rounds)
{
    MPI_Datatype type;
    for (long round = 0; round < rounds; round++) {
        MPI_Type_contiguous(4, MPI_INT, &type);
        MPI_Type_free(&type);
    }
}

static void requests(long rounds)
{
    MPI_Request request;
    for (long round = 0; round < rounds; round++) {
        MPI_Recv_init(&round, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    }
}

static void blocks(long rounds)
{
    for (long round = 0; round < rounds; round++) {
        void *volatile block = malloc(64);
        free(block);
    }
}

/* Leaves a tree, whose nodes are linked in another order than they lie in memory, for the scan at exit. */
static void live(long count)
{
    static void **volatile root;
    void ***nodes = malloc(count * sizeof *nodes);
    for (long index = 0; index < count; index++)
        nodes[index * 1000003 % count] = calloc(2, sizeof(void *));
    for (long index = 1; index < count; index++)
        nodes[(index - 1) / 2][index % 2] = nodes[index];
    root = nodes[0];
    free(nodes);
}

/* Leaks from many lines. The benchmark writes them, since a macro would put all on one. */
static void leaks(void)
{
    MPI_Info info;
#include "leaks.h"
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (!strcmp(argv[1], "compute"))
        compute(atol(argv[2]));
    if (!strcmp(argv[1], "datatypes"))
        datatypes(atol(argv[2]));
    if (!strcmp(argv[1], "requests"))
        requests(atol(argv[2]));
    if (!strcmp(argv[1], "blocks"))
        blocks(atol(argv[2]));
    if (!strcmp(argv[1], "live"))
        live(atol(argv[2]));
    if (!strcmp(argv[1], "leaks"))
        leaks();
    return MPI_Finalize();
}
