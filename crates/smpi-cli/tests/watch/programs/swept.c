/* What it does depends on its first argument, on the number of ranks, and on STEPS. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IS(name) (!strcmp(argv[1], name))

static void make_type(void)
{
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_INT, &type);
}

static void balance(void)
{
    make_type();
}

int main(int argc, char **argv)
{
    int rank, size, number = 0, steps = argc > 2 ? atoi(argv[2]) : 10;
    static MPI_Info infos[1000];
    static void *notes[1000], *tables[300];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (IS("even") && size % 2)
        MPI_Abort(MPI_COMM_WORLD, 2);
    if (IS("input") && !rank && (scanf("%d", &number) != 1 || number != 42))
        MPI_Abort(MPI_COMM_WORLD, 3);
    if (IS("rare") && size == 3)
        make_type();
    if (IS("rare") && size >= 5)
        balance();
    for (int index = 0; IS("set-up") && index < 300; index++)
        tables[index] = malloc(16 << 10), MPI_Barrier(MPI_COMM_WORLD);
    if (IS("checks") && !(tables[0] = malloc(8)))
        MPI_Abort(MPI_COMM_WORLD, 4);
    for (int step = 0; step < (IS("wrong") ? size : 1) * steps; step++) {
        if (IS("grows") && steps == atoi(getenv("STEPS"))) {
            MPI_Info_create(&infos[step]); /* infos */
            notes[step] = malloc(1230); /* notes */
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int step = 0; IS("grows") && step < steps; step++)
        MPI_Info_free(&infos[step]), free(notes[step]);
    for (int index = 0; index < 300; index++)
        free(tables[index]);
    MPI_Finalize();
    return IS("wrong") && size == 3;
}
