#include <mpi.h>
#include <stdlib.h>

void solver_start(void), solver_solve(int levels);

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    solver_start(); /* LEAK comm x4 */
    if (argc > 1)
        solver_solve(atoi(argv[1]));
    return MPI_Finalize();
}
