/* The programs of the `programs` benchmark: `halo STEPS`, `objects ROUNDS` and `compute STEPS`. Each checks its results.
 * With a further argument, errors return to the program. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 128, STEPS_PER_SUM = 10, TERMS_PER_STEP = 5000000 };

static int halo(int steps, int rank, int size)
{
    double out[2][CELLS] = {{0}}, in[2][CELLS], one = 1, sum;
    int peers[2] = {(rank + size - 1) % size, (rank + 1) % size}, wrong = 0;
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++) {
            out[side][CELLS - 1] = rank + step;
            MPI_Irecv(in[side], CELLS, MPI_DOUBLE, peers[side], side, MPI_COMM_WORLD, &requests[side]);
            MPI_Isend(out[side], CELLS, MPI_DOUBLE, peers[side], !side, MPI_COMM_WORLD, &requests[2 + side]);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        wrong |= in[0][CELLS - 1] != peers[0] + step || in[1][CELLS - 1] != peers[1] + step;
        if (step % STEPS_PER_SUM == 0) {
            MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            wrong |= sum != size;
        }
    }
    return wrong;
}

static int objects(int rounds)
{
    int wrong = 0;
    for (int round = 0; round < rounds; round++) {
        MPI_Datatype column;
        MPI_Group group;
        MPI_Info info;
        MPI_Type_vector(8, 1, 8, MPI_DOUBLE, &column);
        MPI_Type_commit(&column);
        MPI_Comm_group(MPI_COMM_WORLD, &group);
        MPI_Info_create(&info);
        MPI_Info_free(&info);
        MPI_Group_free(&group);
        MPI_Type_free(&column);
        wrong |= column != MPI_DATATYPE_NULL;
    }
    return wrong;
}

/* Each step sums a stretch of a series for pi / 4 on every rank. */
static int compute(int steps, int rank, int size)
{
    double total = 0;
    for (int step = 0; step < steps; step++) {
        double own = 0, sum, first = ((double)step * size + rank) * TERMS_PER_STEP;
        for (int term = 0; term < TERMS_PER_STEP; term++)
            own += 1 / (4 * (first + term) + 1) - 1 / (4 * (first + term) + 3);
        MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        total += sum;
    }
    return total < 0.78539 || total > 0.78540;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 3)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int length = atoi(argv[2]), wrong;
    if (!strcmp(argv[1], "halo"))
        wrong = halo(length, rank, size);
    else if (!strcmp(argv[1], "compute"))
        wrong = compute(length, rank, size);
    else
        wrong = objects(length);
    MPI_Finalize();
    return wrong;
}
