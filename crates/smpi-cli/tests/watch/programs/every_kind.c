/* One leak of each kind on each of two ranks, beside calls that give nothing to free. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {}
static void handle(MPI_Comm *comm, int *code, ...) {}

static int clean_up(MPI_Comm self, int key, void *value, void *state)
{
    MPI_Comm_free(value);
    free(value);
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    int rank, key, flag, number = 0, integers[3];
    void *memory;
    MPI_Aint address;
    MPI_Comm comm, none, *late = malloc(sizeof *late);
    MPI_Datatype row, rows, inner;
    MPI_Errhandler handler;
    MPI_File file;
    MPI_Group group, empty;
    MPI_Info info;
    MPI_Message message;
    MPI_Op op;
    MPI_Request request, persistent;
    MPI_Win win;
    char *early = strdup(argv[0]); /* LEAK memory x2 */
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    MPI_Comm_dup(MPI_COMM_WORLD, &comm); /* LEAK comm x2 */
    MPI_Comm_group(comm, &group); /* LEAK group x2 */
    MPI_Type_contiguous(3, MPI_INT, &row);
    MPI_Type_vector(2, 1, 2, row, &rows);
    MPI_Type_get_contents(rows, 3, 0, 1, integers, &address, &inner); /* LEAK datatype x2 */
    MPI_Type_get_contents(row, 1, 0, 1, integers, &address, &inner);
    MPI_Type_free(&rows);
    MPI_Type_free(&row);
    MPI_Op_create(add, 1, &op); /* LEAK op x2 */
    MPI_Info_create(&info); /* LEAK info x2 */
    MPI_Comm_create_errhandler(handle, &handler); /* LEAK errhandler x2 */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL); /* LEAK keyval x2 */
    MPI_Alloc_mem(100, MPI_INFO_NULL, &memory); /* LEAK memory x2 */
    MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file); /* LEAK file x2 */
    MPI_Send_init(&number, 1, MPI_INT, 1 - rank, 0, comm, &persistent); /* LEAK request x2 */
    MPI_Start(&persistent);
    MPI_Mprobe(1 - rank, 0, comm, &message, MPI_STATUS_IGNORE); /* LEAK message x2 */
    MPI_Wait(&persistent, MPI_STATUS_IGNORE);
    MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, comm, &memory, &win); /* LEAK win x2 */

    MPI_Comm_split(comm, MPI_UNDEFINED, 0, &none);
    MPI_Group_incl(group, 0, integers, &empty);
    MPI_Comm_get_errhandler(comm, &handler);
    MPI_Improbe(1 - rank, 1, comm, &flag, &message, MPI_STATUS_IGNORE);
    MPI_Ibarrier(comm, &request);
    for (flag = 0; !flag;)
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Comm_dup(MPI_COMM_SELF, late);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, late);
    MPI_Finalize();
    return !early;
}
