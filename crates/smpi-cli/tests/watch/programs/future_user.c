/* Gets the value of a freed handle again, from a function that the probe does not know. */
#include <mpi.h>

int MPIX_Get_future_info(MPI_Info *info);

int main(int argc, char **argv)
{
    MPI_Info info, first;
    MPI_Init(&argc, &argv);
    MPI_Info_create(&info);
    first = info;
    MPI_Info_free(&info);
    MPIX_Get_future_info(&info);
    int is_reused = info == first;
    MPI_Info_free(&info);
    MPI_Finalize();
    return !is_reused;
}
