/* Every callback that may block does so, and an op runs while its rank is between two calls. */
#include <assert.h>
#include <mpi.h>
#include <stdlib.h>

enum { COUNT = 100000 };

static int size, meetings;

static int meet(void)
{
    int one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    meetings += sum == size;
    return MPI_SUCCESS;
}

static int delete(int object, int keyval, void *value, void *extra) { return meet(); }
static int copy(int object, int keyval, void *extra, void *in, void *out, int *flag) { return *flag = 0, meet(); }
static int query(void *extra, MPI_Status *status) { return status->MPI_TAG = 9, meet(); }
static int release(void *extra) { return meet(); }
static int cancel(void *extra, int is_complete) { return meet(); }

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    MPI_Datatype copy;
    MPI_Type_dup(*type, &copy);
    MPI_Type_free(&copy);
    for (int index = 0; index < *count; index++)
        ((int *)inout)[index] += ((int *)in)[index];
}

static void reduce_while_polling(int count)
{
    int *data = malloc(count * sizeof *data), is_done = 0;
    MPI_Op op;
    MPI_Request request;
    for (int index = 0; index < count; index++)
        data[index] = index;
    MPI_Op_create(add, 1, &op);
    MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_INT, op, MPI_COMM_WORLD, &request);
    while (!is_done)
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    for (int index = 0; index < count; index++)
        assert(data[index] == index * size);
    MPI_Op_free(&op);
    free(data);
}

int main(int argc, char **argv)
{
    int key;
    MPI_Comm comm;
    MPI_Datatype type, other;
    MPI_Request request;
    MPI_Status status;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    reduce_while_polling(4);
    reduce_while_polling(COUNT);

    MPI_Comm_create_keyval(copy, delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_idup(MPI_COMM_SELF, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    MPI_Comm_free_keyval(&key);
    assert(meetings == 3);

    MPI_Type_create_keyval(copy, delete, &key, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, key, NULL);
    MPI_Type_delete_attr(type, key);
    MPI_Type_set_attr(type, key, NULL);
    MPI_Type_dup(type, &other);
    MPI_Type_free(&other);
    MPI_Type_free(&type);
    MPI_Type_free_keyval(&key);
    assert(meetings == 6);

    MPI_Win_create_keyval(copy, delete, &key, NULL);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_attr(win, key, NULL);
    MPI_Win_delete_attr(win, key);
    MPI_Win_free(&win);
    MPI_Win_free_keyval(&key);
    assert(meetings == 7);

    MPI_Grequest_start(query, release, cancel, NULL, &request);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    assert(meetings == 10 && status.MPI_TAG == 9);
    return MPI_Finalize();
}
