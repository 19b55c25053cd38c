/* Says which part of the job it is. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, size, found, *part;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &part, &found);
    printf("%d/%d: part %d, %s\n", rank, size, *part, argv[argc - 1]);
    return MPI_Finalize();
}
