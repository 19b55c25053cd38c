/* Leaks one object of every kind on each rank, unless it is given an argument. */
#include <mpi.h>
#include <stdlib.h>

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {}
static void ignore(MPI_Comm *comm, int *code, ...) {}

int main(int argc, char **argv)
{
    MPI_Request request; MPI_Datatype type; MPI_Comm comm; MPI_Group group; MPI_Op op; MPI_Win win;
    MPI_Info info; MPI_Errhandler handler; MPI_Message message; MPI_File file;
    int keyval, value = 0;
    void *block, *base;
    MPI_Init(&argc, &argv);
    MPI_Isend(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request), MPI_Request_free(&request);
    MPI_Recv_init(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request); /* request */
    MPI_Type_contiguous(2, MPI_INT, &type); /* datatype */
    MPI_Comm_dup(MPI_COMM_WORLD, &comm); /* comm */
    MPI_Comm_group(MPI_COMM_WORLD, &group); /* group */
    MPI_Op_create(add, 1, &op); /* op */
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win); /* win */
    MPI_Info_create(&info); /* info */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL); /* keyval */
    MPI_Comm_create_errhandler(ignore, &handler); /* errhandler */
    MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE); /* message */
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file); /* file */
    MPI_Alloc_mem(24, MPI_INFO_NULL, &block); /* memory */
    void *volatile heap = malloc(40); /* memory */
    if (argc > 1) {
        MPI_Request_free(&request); MPI_Type_free(&type); MPI_Comm_free(&comm); MPI_Group_free(&group);
        MPI_Op_free(&op); MPI_Win_free(&win); MPI_Info_free(&info); MPI_Comm_free_keyval(&keyval);
        MPI_Errhandler_free(&handler); MPI_File_close(&file); MPI_Free_mem(block); free(heap);
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
