/* Handles of MPI 4 and 5, beside right uses of values that have just been freed. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, keys, value = 0;
    MPI_Datatype row;
    MPI_Info info;
    MPI_Message message;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Info_create(&info);
    MPI_Info_free(&info);
    MPI_Get_hw_resource_info(&info); /* LEAK info x2 */
    MPI_Info_get_nkeys(info, &keys);
    MPI_Type_contiguous_c(3, MPI_INT, &row); /* LEAK datatype x2 */
    MPI_Isend_c(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Mprobe(1 - rank, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv_c(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request); /* LEAK request x2 */
    MPI_Finalize();
    return value != 1 - rank;
}
