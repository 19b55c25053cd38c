/* A halo exchange that builds its column type in every step, and never frees it. */
#include <mpi.h>

enum { N = 64, STEPS = 100 };

static void exchange(double grid[N][N], int left, int right)
{
    MPI_Datatype column;
    MPI_Type_vector(N, 1, N, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    MPI_Sendrecv(&grid[0][N - 2], 1, column, right, 0, &grid[0][0], 1, column, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static double grid[N][N];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < STEPS; step++)
        exchange(grid, (rank + size - 1) % size, (rank + 1) % size);
    return MPI_Finalize();
}
