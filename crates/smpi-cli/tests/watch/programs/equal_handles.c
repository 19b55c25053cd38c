/* Both MPIs give these calls equal handles, and the program frees copies of them. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int number = 0;
    MPI_Request kept[2], request;
    MPI_Group groups[3], group;
    MPI_Status statuses[2];
    MPI_Init(&argc, &argv);
    MPI_Isend(&number, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    kept[0] = request;
    MPI_Irecv(&number, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    kept[1] = request;
    MPI_Isend(&number, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request); /* LEAK request x2 */
    MPI_Waitall(2, kept, statuses);
    MPI_Get_count(&statuses[1], MPI_INT, &number);

    for (int index = 0; index < 3; index++)
        MPI_Comm_group(MPI_COMM_WORLD, &groups[index]);
    MPI_Comm_group(MPI_COMM_WORLD, &group); /* LEAK group x2 */
    for (int index = 0; index < 3; index++)
        MPI_Group_free(&groups[index]);
    MPI_Finalize();
    return number;
}
