/* Checks what calls give back, on any number of ranks. Rank 0 echoes its argument and its input. */
#define _GNU_SOURCE
#include <assert.h>
#include <mpi.h>
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

static int rank, size;

static void add_ends(void *in, void *inout, int *count, MPI_Datatype *type)
{
    ((int *)inout)[0] += ((int *)in)[0];
    ((int *)inout)[2] += ((int *)in)[2];
}

static void reductions(void)
{
    MPI_Datatype ends;
    MPI_Op op;
    int mine[3] = {1, 5, 2}, sums[3] = {0, -1, 0};
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    MPI_Op_create(add_ends, 1, &op);
    MPI_Allreduce(mine, sums, 1, ends, op, MPI_COMM_WORLD);
    assert(sums[0] == size && sums[1] == -1 && sums[2] == 2 * size);
    MPI_Op_free(&op);
    MPI_Type_free(&ends);
    long double fine = rank ? 0x1p-60L : 1;
    MPI_Allreduce(MPI_IN_PLACE, &fine, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    assert(fine == 1 + (size - 1) * 0x1p-60L);
    long double truths[2] = {0.5, rank};
    double is_set = rank == 0 ? -2.5 : 0;
    MPI_Allreduce(MPI_IN_PLACE, truths, 2, MPI_LONG_DOUBLE, MPI_LAND, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &is_set, 1, MPI_DOUBLE, MPI_LXOR, MPI_COMM_WORLD);
    assert(size == 1 || (truths[0] == 1 && truths[1] == 0 && is_set == 1));
}

static void rare_names(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(MPI_UB, name, &length);
    assert(!strcmp(name, "MPI_UB") && length == 6);
    assert(MPI_REAL16 != MPI_DATATYPE_NULL && MPI_F_STATUS_IGNORE != MPI_F_STATUSES_IGNORE);
    assert(PMPI_Comm_f2c(PMPI_Comm_c2f(MPI_COMM_SELF)) == MPI_COMM_SELF);
}

static void strided_messages(void)
{
    MPI_Datatype column;
    MPI_Request request;
    int out[64][2], in[64][2], small = rank;
    for (int row = 0; row < 64; row++)
        out[row][0] = row, out[row][1] = -2, in[row][0] = in[row][1] = -1;
    MPI_Type_vector(64, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Sendrecv(out, 1, column, 0, 0, &in[0][1], 1, column, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (int row = 0; row < 64; row++)
        assert(in[row][0] == -1 && in[row][1] == row);
    MPI_Type_free(&column);
    /* A small send is copied at once, although the call is queued. */
    MPI_Isend(&small, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Request_free(&request);
    small = -1;
    MPI_Recv(&small, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    assert(small == rank);
}

static void shared_window(void)
{
    MPI_Win win;
    int *own;
    MPI_Win_allocate_shared(sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    *own = 10 + rank;
    MPI_Win_fence(0, win);
    assert(own[-rank] == 10 && own[size - 1 - rank] == 9 + size);
    MPI_Win_free(&win);
}

static void interleaved_file(void)
{
    MPI_File file;
    MPI_Datatype tile;
    MPI_Status status;
    MPI_Aint lower, extent;
    int mine[2] = {rank, size + rank}, all[2 * size + 1], count;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4 * size}, (MPI_Datatype[]){MPI_INT, MPI_UB}, &tile);
    MPI_Type_get_extent(tile, &lower, &extent);
    assert(extent == 4 * size);
    MPI_Type_commit(&tile);
    assert(MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_ERR_NO_SUCH_FILE);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 4 * rank, MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    MPI_File_write_all(file, mine, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_read_at(file, 0, all, 2 * size + 1, MPI_INT, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    assert(count == 2 * size);
    for (int index = 0; index < count; index++)
        assert(all[index] == index);
    MPI_File_close(&file);
}

static int refuse(MPI_Datatype type, int keyval, void *extra, void *in, void *out, int *flag)
{
    return MPI_ERR_OTHER;
}

static void returned_errors(void)
{
    MPI_Datatype copy = MPI_INT;
    int keyval;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    assert(MPI_Type_contiguous(-1, MPI_INT, &copy) == MPI_ERR_COUNT);
    MPI_Type_create_keyval(refuse, MPI_TYPE_NULL_DELETE_FN, &keyval, NULL);
    MPI_Type_set_attr(MPI_INT, keyval, NULL);
    copy = MPI_INT;
    assert(MPI_Type_dup(MPI_INT, &copy) == MPI_ERR_OTHER && copy == MPI_DATATYPE_NULL);
    MPI_Type_free_keyval(&keyval);
}

/* From the second round on, the rank makes the small writes itself. They must keep their order with the large one. */
static void buffers_that_are_used_again(void)
{
    static int out[8192], in[8192];
    for (int round = 0; round < 3; round++) {
        int sum = rank + round;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        out[0] = out[8191] = round;
        MPI_Irecv(in, 8192, MPI_INT, (rank + 1) % size, round, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, round == 1 ? 8192 : 3, MPI_INT, (rank + size - 1) % size, round, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        assert(in[0] == round && in[8191] == (round > 0) && statuses[0].MPI_TAG == round);
        assert(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
        MPI_Scan(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        assert(sum == rank * (rank + 1) / 2 + (rank + 1) * round);
    }
}

/* Thread pools size themselves by these, so the simulator's choice of a CPU must not show. */
static void cpus_are_the_programs_own(const cpu_set_t *at_start)
{
    cpu_set_t now, of_first_rank;
    MPI_Barrier(MPI_COMM_WORLD);
    assert(!sched_getaffinity(0, sizeof now, &now) && CPU_EQUAL(&now, at_start));
    of_first_rank = now;
    MPI_Bcast(&of_first_rank, sizeof of_first_rank, MPI_BYTE, 0, MPI_COMM_WORLD);
    assert(CPU_EQUAL(&of_first_rank, at_start));
}

static jmp_buf recovery;

static void recover(MPI_Comm *comm, int *code, ...)
{
    assert(MPI_Barrier(*comm) == MPI_SUCCESS);
    longjmp(recovery, *code);
}

static void handler_that_blocks_and_never_returns(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(recover, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    if (setjmp(recovery) != MPI_ERR_RANK) {
        MPI_Send(&rank, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
        assert(0);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char **argv)
{
    char line[32];
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    reductions();
    rare_names();
    strided_messages();
    buffers_that_are_used_again();
    cpus_are_the_programs_own(&cpus);
    shared_window();
    interleaved_file();
    returned_errors();
    handler_that_blocks_and_never_returns();
    for (double end = MPI_Wtime() + 5; MPI_Wtime() < end;)
        ;
    if (fgets(line, sizeof line, stdin))
        printf("%d of %d: %s %s", rank, size, argv[1], line);
    return MPI_Finalize();
}
