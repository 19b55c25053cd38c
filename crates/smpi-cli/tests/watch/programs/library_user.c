#include <mpi.h>

void solver_start(void);

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    solver_start(); /* LEAK comm x4 */
    return MPI_Finalize();
}
