/* Leaks a solver, a datatype at each depth of a recursion, and a group. An argument makes it leak more. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

struct solver *solver_create(void);
void solver_assemble(struct solver *solver);

static char *name;

static void solve(void)
{
    struct solver *solver = solver_create();
    solver_assemble(solver);
}

static void refine(int levels)
{
    MPI_Datatype level;
    MPI_Type_contiguous(levels, MPI_INT, &level);
    if (levels > 1)
        refine(levels - 1);
}

static void restart(void)
{
    solve();
}

int main(int argc, char **argv)
{
    MPI_Group group;
    MPI_Init(&argc, &argv);
    name = malloc(16);
    solve();
    refine(argc > 1 && !strcmp(argv[1], "deeper") ? 5 : 4);
    if (argc > 1 && !strcmp(argv[1], "restart"))
        restart();
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    return MPI_Finalize();
}
