/* A dependency: a solver holds a communicator and some blocks. */
#include <mpi.h>
#include <stdlib.h>

struct solver {
    MPI_Comm comm;
    double *rows[3];
};

static void *allocate(size_t bytes)
{
    return calloc(1, bytes);
}

struct solver *solver_create(void)
{
    struct solver *solver = allocate(sizeof *solver);
    MPI_Comm_dup(MPI_COMM_WORLD, &solver->comm);
    return solver;
}

void solver_assemble(struct solver *solver)
{
    for (int row = 0; row < 3; row++)
        solver->rows[row] = allocate(80);
}
