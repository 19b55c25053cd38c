#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
#pragma omp parallel num_threads(3)
    for (int index = 0; index < 4; index++)
        *(volatile int *)malloc(40) = 1; /* LEAK memory x24 */
    return MPI_Finalize();
}
