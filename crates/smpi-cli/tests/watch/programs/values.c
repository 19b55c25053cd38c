/* Gives MPI and takes from it each sort of value that differs between binary interfaces. It runs on three ranks. */
#include <mpi.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKS = 3, MANY = 50 };
static int rank, next, previous, faults;

#define CHECK(condition) (faults += (condition) ? 0 : fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #condition) > 0)

static int class_of(int code)
{
    MPI_Error_class(code, &code);
    return code;
}

static void statuses(void)
{
    int count, flag, index, sent[3] = {rank}, received[3];
    MPI_Status status = {.MPI_ERROR = 1234};
    MPI_Sendrecv(sent, 2, MPI_INT, next, 7, received, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 7 && count == 2 && status.MPI_ERROR == 1234);
    MPI_Recv(received, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);

    MPI_Count large;
    MPI_Status_set_elements_x(&status, MPI_BYTE, 5000000000);
    MPI_Status_set_cancelled(&status, 1);
    MPI_Get_elements_x(&status, MPI_BYTE, &large);
    MPI_Test_cancelled(&status, &flag);
    CHECK(large == 5000000000 && flag && status.MPI_SOURCE == MPI_PROC_NULL);

    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Waitany(1, &request, &index, &status);
    CHECK(index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE);
    MPI_Message message;
    MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(received, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(message == MPI_MESSAGE_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void many_requests(void)
{
    static MPI_Request requests[2 * MANY];
    static MPI_Status found[2 * MANY];
    static int received[MANY], indices[2 * MANY];
    for (int tag = 0; tag < MANY; tag++) {
        MPI_Irecv(&received[tag], 1, MPI_INT, previous, tag, MPI_COMM_WORLD, &requests[tag]);
        MPI_Isend(&rank, 1, MPI_INT, next, tag, MPI_COMM_WORLD, &requests[MANY + tag]);
    }
    MPI_Waitall(2 * MANY, requests, found);
    for (int tag = 0; tag < MANY; tag++)
        CHECK(requests[tag] == MPI_REQUEST_NULL && found[tag].MPI_TAG == tag && received[tag] == previous);

    int count;
    found[1].MPI_TAG = -77;
    MPI_Irecv(received, 1, MPI_INT, previous, 5, MPI_COMM_WORLD, &requests[9]);
    MPI_Send(&rank, 1, MPI_INT, next, 5, MPI_COMM_WORLD);
    MPI_Waitsome(MANY, requests, &count, indices, found);
    CHECK(count == 1 && indices[0] == 9 && found[0].MPI_TAG == 5 && found[1].MPI_TAG == -77);
}

static void datatypes(void)
{
    MPI_Datatype pair, whole, parts[2];
    MPI_Aint addresses[2];
    int integers[12], lengths[3], combiner, size;
    MPI_Type_contiguous(2, MPI_SHORT, &pair);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 16}, (MPI_Datatype[]){MPI_DOUBLE_INT, pair}, &whole);
    MPI_Type_get_envelope(whole, &lengths[0], &lengths[1], &lengths[2], &combiner);
    MPI_Type_get_contents(whole, 3, 2, 2, integers, addresses, parts);
    MPI_Type_size(parts[1], &size);
    CHECK(combiner == MPI_COMBINER_STRUCT && parts[0] == MPI_DOUBLE_INT && size == 4);
    MPI_Type_free(&parts[1]), MPI_Type_free(&pair), MPI_Type_free(&whole);
    CHECK(whole == MPI_DATATYPE_NULL);

    MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){1}, MPI_ORDER_FORTRAN, MPI_INT, &whole);
    MPI_Type_get_contents(whole, 5, 0, 1, integers, addresses, parts);
    CHECK(integers[4] == MPI_ORDER_FORTRAN);
    MPI_Type_free(&whole);
    int given[12] = {RANKS, rank, 2, 6, 6, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK, 2, MPI_DISTRIBUTE_DFLT_DARG, RANKS, 1, MPI_ORDER_C};
    MPI_Type_create_darray(RANKS, rank, 2, given + 3, given + 5, given + 7, given + 9, MPI_ORDER_C, MPI_INT, &whole);
    MPI_Type_get_contents(whole, 12, 0, 1, integers, addresses, parts);
    CHECK(!memcmp(integers, given, sizeof given));
    MPI_Type_free(&whole);
    MPI_Type_create_f90_integer(9, &whole);
    MPI_Type_get_envelope(whole, &lengths[0], &lengths[1], &lengths[2], &combiner);
    CHECK(combiner == MPI_COMBINER_F90_INTEGER);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &whole);
    CHECK(whole == MPI_REAL8 || whole == MPI_DOUBLE || whole == MPI_DOUBLE_PRECISION);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *datatype)
{
    CHECK(*datatype == MPI_LONG && *count == 1);
    *(long *)inout += *(long *)in;
}

static void collectives(void)
{
    MPI_Op op;
    long sum = rank;
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, op, MPI_COMM_WORLD);
    MPI_Op_free(&op);
    CHECK(sum == 3 && op == MPI_OP_NULL);

    int ones[] = {1, 1, 1}, offsets[] = {0, 4, 8}, sent[] = {rank, rank, rank}, received[3];
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    MPI_Alltoallw(sent, ones, offsets, types, received, ones, offsets, types, MPI_COMM_WORLD);
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, received, ones, offsets, types, MPI_COMM_WORLD);
    CHECK(!memcmp(sent, received, sizeof sent));

    MPI_Comm line, ring;
    int topology, left, right, is_weighted;
    MPI_Aint places[] = {0, 4};
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){RANKS}, (int[]){0}, 0, &line);
    MPI_Topo_test(line, &topology);
    MPI_Cart_shift(line, 0, 1, &left, &right);
    CHECK(topology == MPI_CART && left == (rank ? rank - 1 : MPI_PROC_NULL));
    MPI_Neighbor_alltoallw(sent, ones, places, types, received, ones, places, types, line);
    CHECK(received[1] == (next ? next : rank));
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &left, &right, &is_weighted);
    MPI_Neighbor_alltoallw(sent, ones, places, types, received, ones, places, types, ring);
    CHECK(!is_weighted && received[0] == previous);
    MPI_Comm_free(&line), MPI_Comm_free(&ring);
}

static void communicators(void)
{
    MPI_Comm side, between, node;
    int result, value = rank + 10;
    MPI_Comm_split(MPI_COMM_WORLD, rank == 2, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 2 ? 0 : 2, 1, &between);
    MPI_Bcast(&value, 1, MPI_INT, rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0, between);
    CHECK(value == (rank == 1 ? 11 : 10));
    MPI_Comm_compare(side, MPI_COMM_SELF, &result);
    CHECK(result == (rank == 2 ? MPI_CONGRUENT : MPI_UNEQUAL));
    MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    CHECK((node == MPI_COMM_NULL) == (rank > 0));
#ifdef MPI_ABI_VERSION
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(side)) == side && MPI_Comm_toint(MPI_COMM_SELF) == (intptr_t)MPI_COMM_SELF);
#else
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(side)) == side && MPI_Type_f2c(MPI_Type_c2f(MPI_INT)) == MPI_INT);
#endif

    struct {
        char name[MPI_MAX_OBJECT_NAME], guard;
    } room = {.guard = 1};
    char name[120] = "";
    MPI_Comm_set_name(side, memset(name, 'x', sizeof name - 1));
    MPI_Comm_get_name(side, room.name, &result);
    CHECK(room.guard == 1 && result >= 63 && result < MPI_MAX_OBJECT_NAME && result == (int)strlen(room.name));

    MPI_Group group, none;
    MPI_Comm_group(side, &group);
    MPI_Group_difference(group, group, &none);
    MPI_Group_translate_ranks(group, 1, (int[]){MPI_PROC_NULL}, group, &result);
    CHECK(none == MPI_GROUP_EMPTY && result == MPI_PROC_NULL);
    MPI_Group_free(&group), MPI_Comm_free(&side), MPI_Comm_free(&between);
    if (!rank)
        MPI_Comm_free(&node);
}

static MPI_Comm deleted;

static int copy_next(MPI_Comm comm, int keyval, void *extra, void *in, void *out, int *flag)
{
    CHECK(comm == MPI_COMM_WORLD && keyval == *(int *)extra);
    *(char **)out = (char *)in + 1;
    *flag = 1;
    return MPI_SUCCESS;
}

static int note_deletion(MPI_Comm comm, int keyval, void *value, void *extra)
{
    deleted = comm;
    return MPI_SUCCESS;
}

static void attributes(void)
{
    int keys[3], flags[3], *number;
    char *values[3];
    MPI_Comm_create_keyval(copy_next, note_deletion, &keys[0], &keys[0]);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[1], NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[2], NULL);
    for (int index = 0; index < 3; index++)
        MPI_Comm_set_attr(MPI_COMM_WORLD, keys[index], "ab");
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    for (int index = 0; index < 3; index++) {
        MPI_Comm_get_attr(copy, keys[index], &values[index], &flags[index]);
        MPI_Comm_delete_attr(MPI_COMM_WORLD, keys[index]);
        MPI_Comm_free_keyval(&keys[index]);
    }
    CHECK(*values[0] == 'b' && *values[1] == 'a' && !flags[2] && keys[0] == MPI_KEYVAL_INVALID && deleted == MPI_COMM_WORLD);
    MPI_Comm was = copy;
    MPI_Comm_free(&copy);
    CHECK(deleted == was && copy == MPI_COMM_NULL);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &number, flags);
    CHECK(flags[0] && *number >= 32767);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, &number, flags);
    CHECK(flags[0] && *number == MPI_ANY_SOURCE);
}

static jmp_buf way_out;
static int handled;

static void leave(MPI_Comm *comm, int *code, ...)
{
    CHECK(*comm == MPI_COMM_WORLD);
    handled = *code;
    if (class_of(*code) == MPI_ERR_ROOT)
        longjmp(way_out, 1);
}

static void errors(void)
{
    MPI_Errhandler handler;
    int class, code, length, flag, *last;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_create_errhandler(leave, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    CHECK(class_of(MPI_Send(&rank, 1, MPI_INT, RANKS, 0, MPI_COMM_WORLD)) == MPI_ERR_RANK && class_of(handled) == MPI_ERR_RANK);

    char text[MPI_MAX_ERROR_STRING];
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "ours");
    MPI_Error_string(code, text, &length);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
    MPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
    CHECK(class > MPI_ERR_LASTCODE && *last >= class && class_of(code) == class && !strcmp(text, "ours") && handled == code);

    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&length, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, &request);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, next, 0, MPI_COMM_WORLD);
    /* Open MPI 4.1 may wait for ever for a request that has already failed. */
    do
        code = MPI_Testall(1, &request, &flag, &status);
    while (!code && !flag);
    CHECK(class_of(code) == MPI_ERR_IN_STATUS && class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
    if (!setjmp(way_out)) {
        MPI_Bcast(&flag, 1, MPI_INT, RANKS, MPI_COMM_WORLD);
        CHECK(!"the handler has left");
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static int query(void *state, MPI_Status *status)
{
    status->MPI_SOURCE = MPI_PROC_NULL;
    status->MPI_TAG = 9;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 4);
}

static int count_free(void *frees) { return ++*(int *)frees, MPI_SUCCESS; }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static void generalized_request(void)
{
    MPI_Request request;
    MPI_Status status;
    int frees = 0, count;
    MPI_Grequest_start(query, count_free, cancel, &frees, &request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(frees == 1 && count == 4 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == 9);
}

static void window(void)
{
    MPI_Win win;
    int *memory, *flavor, *model, flag, old;
    MPI_Win_allocate(sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavor, &flag);
    MPI_Win_get_attr(win, MPI_WIN_MODEL, &model, &flag);
    CHECK(*flavor == MPI_WIN_FLAVOR_ALLOCATE && *model == MPI_WIN_UNIFIED);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Put(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOSTORE, win);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    MPI_Fetch_and_op(NULL, &old, MPI_INT, next, 0, MPI_NO_OP, win);
    MPI_Win_unlock(next, win);
    CHECK(*memory == previous && old == rank);
    MPI_Win_free(&win);
    CHECK(win == MPI_WIN_NULL);
}

static void file(void)
{
    MPI_File file;
    MPI_Offset position;
    MPI_Status status;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, given, count;
    CHECK(class_of(MPI_File_open(MPI_COMM_SELF, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)) == MPI_ERR_NO_SUCH_FILE);
    MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file);
    MPI_File_get_amode(file, &given);
    MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);
    MPI_File_seek(file, -4, MPI_SEEK_END);
    MPI_File_get_position(file, &position);
    MPI_File_close(&file);
    CHECK(given == mode && count == 1 && position == 8 && file == MPI_FILE_NULL);
}

int main(int argc, char **argv)
{
    int provided, level, major, minor;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Query_thread(&level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(provided == MPI_THREAD_FUNNELED && level == provided);
    MPI_Get_version(&major, &minor);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
#ifdef MPI_ABI_VERSION
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#endif
    next = (rank + 1) % RANKS, previous = (rank + RANKS - 1) % RANKS;
    statuses(), many_requests(), datatypes(), collectives(), communicators();
    attributes(), errors(), generalized_request(), window(), file();
    MPI_Finalize();
    return faults > 0;
}
