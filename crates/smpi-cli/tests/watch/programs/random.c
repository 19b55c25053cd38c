/* A legal MPI program drawn from the seed in argv[1], which forgets some of its frees. Every rank draws the same
 * steps. Rank 0 prints a digest of all that the ranks received or asked for. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 60, SLOTS = 4, WORDS = 4096, WIDEST_TYPE = 64, MOST_RANKS = 16 };

static unsigned long long state, digest;
static int in[WORDS], out[WORDS];

static int draw(int below)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)(state >> 33) % below;
}

static void note(long value)
{
    digest = digest * 1000003 + (unsigned long long)value;
}

static void note_and_clear_input(void)
{
    for (int word = 0; word < WORDS; word++) {
        note(in[word]);
        in[word] = -1;
    }
}

/* One in five frees is forgotten. */
#define MAYBE(free_call) do { if (draw(5)) free_call; } while (0)

/* Slot 0 of each holds a predefined handle for good. */
static MPI_Comm comms[SLOTS];
static MPI_Datatype types[SLOTS];

static void keep_comm(int slot, MPI_Comm comm)
{
    if (comms[slot] != MPI_COMM_WORLD)
        MAYBE(MPI_Comm_free(&comms[slot]));
    comms[slot] = comm;
}

static void keep_type(int slot, MPI_Datatype type)
{
    if (types[slot] != MPI_INT)
        MAYBE(MPI_Type_free(&types[slot]));
    types[slot] = type;
}

static void new_type(MPI_Datatype old)
{
    const int lengths[] = {1, 2}, places[] = {3, 0};
    MPI_Aint bound, extent;
    MPI_Datatype type;
    int size;
    MPI_Type_get_extent(old, &bound, &extent);
    if (extent > WIDEST_TYPE)
        old = MPI_INT, extent = sizeof(int);
    switch (draw(5)) {
    case 0: MPI_Type_contiguous(1 + draw(3), old, &type); break;
    case 1: MPI_Type_vector(2, 1, 1 + draw(3), old, &type); break;
    case 2: MPI_Type_indexed(2, lengths, places, old, &type); break;
    case 3: MPI_Type_create_resized(old, 0, extent + sizeof(int), &type); break;
    default: MPI_Type_dup(old, &type);
    }
    MPI_Type_commit(&type);
    MPI_Type_size(type, &size);
    MPI_Type_get_extent(type, &bound, &extent);
    note(size), note(bound), note(extent);
    keep_type(1 + draw(SLOTS - 1), type);
}

static void new_comm(MPI_Comm old, int rank, int size)
{
    const int periodic = 1, every_rank_reversed[1][3] = {{size - 1, 0, -1}};
    MPI_Group group, reversed;
    MPI_Request request;
    MPI_Comm comm;
    switch (draw(5)) {
    case 0: MPI_Comm_dup(old, &comm); break;
    case 1: MPI_Comm_split(old, rank % (1 + draw(2)), -rank, &comm); break;
    case 2: MPI_Cart_create(old, 1, &size, &periodic, 0, &comm); break;
    case 3:
        MPI_Comm_idup(old, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Comm_group(old, &group);
        MPI_Group_range_incl(group, 1, (int (*)[3])every_rank_reversed, &reversed);
        MPI_Comm_create(old, reversed, &comm);
        MAYBE(MPI_Group_free(&group));
        MAYBE(MPI_Group_free(&reversed));
    }
    keep_comm(1 + draw(SLOTS - 1), comm);
}

static void exchange(MPI_Comm comm, MPI_Datatype type, int count, int left, int right)
{
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Status status;
    int elements;
    switch (draw(3)) {
    case 0: MPI_Sendrecv(out, count, type, right, 1, in, count, type, left, MPI_ANY_TAG, comm, &status); break;
    case 1:
        MPI_Issend(out, count, type, right, 2, comm, &requests[0]);
        MPI_Mprobe(left, 2, comm, &message, &status);
        MPI_Mrecv(in, count, type, &message, &status);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Recv_init(in, count, type, left, 3, comm, &requests[0]);
        MPI_Send_init(out, count, type, right, 3, comm, &requests[1]);
        MPI_Startall(2, requests);
        MPI_Wait(&requests[0], &status);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        MAYBE(MPI_Request_free(&requests[0]));
        MAYBE(MPI_Request_free(&requests[1]));
    }
    MPI_Get_elements(&status, type, &elements);
    note(status.MPI_SOURCE), note(status.MPI_TAG), note(elements);
}

/* Associative, and not commutative. */
static void keep_left(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int word = 0; word < *count; word++)
        ((int *)right)[word] = ((int *)left)[word];
}

static void collective(MPI_Comm comm, MPI_Datatype type, int count, int root)
{
    MPI_Request request;
    MPI_Op op;
    switch (draw(7)) {
    case 0: MPI_Gather(out, count, type, in, count, type, root, comm); break;
    case 1: MPI_Scatter(out, count, type, in, count, type, root, comm); break;
    case 2: MPI_Alltoall(out, count, type, in, count, type, comm); break;
    case 3: MPI_Scan(out, in, count, MPI_INT, MPI_SUM, comm); break;
    case 4: MPI_Reduce_scatter_block(out, in, count, MPI_INT, MPI_BXOR, comm); break;
    case 5:
        MPI_Iallgather(out, count, type, in, count, type, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Op_create(keep_left, 0, &op);
        MPI_Allreduce(out, in, count, MPI_INT, op, comm);
        MAYBE(MPI_Op_free(&op));
    }
}

static void one_sided(MPI_Comm comm, MPI_Datatype type, int count, int target)
{
    MPI_Group group;
    MPI_Win window;
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    if (draw(2))
        MPI_Put(out, count, type, target, 1, count, type, window);
    else
        MPI_Accumulate(out, count, type, 0, 2, count, type, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_get_group(window, &group);
    MAYBE(MPI_Group_free(&group));
    /* MPICH does not survive a window that is live in MPI_Finalize. */
    MPI_Win_free(&window);
}

static int note_deletion(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)comm, (void)keyval, (void)extra;
    note((long)value);
    return MPI_SUCCESS;
}

static void ignore_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
}

static void small_object(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Info info, copy;
    void *memory;
    int keyval;
    switch (draw(5)) {
    case 0:
        MPI_Info_create(&info);
        MPI_Info_dup(info, &copy);
        MAYBE(MPI_Info_free(&info));
        MAYBE(MPI_Info_free(&copy));
        break;
    case 1:
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &keyval, NULL);
        MPI_Comm_set_attr(comm, keyval, (void *)(long)draw(100));
        MPI_Comm_delete_attr(comm, keyval);
        MAYBE(MPI_Comm_free_keyval(&keyval));
        break;
    case 2:
        MPI_Comm_create_errhandler(ignore_error, &handler);
        MAYBE(MPI_Errhandler_free(&handler));
        break;
    case 3:
        MPI_Alloc_mem(1 + draw(100), MPI_INFO_NULL, &memory);
        MAYBE(MPI_Free_mem(memory));
        break;
    default:
        memory = malloc(1 + draw(100));
        MAYBE(free(memory));
    }
}

int main(int argc, char **argv)
{
    unsigned long long digests[MOST_RANKS];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    state = strtoull(argv[1], NULL, 10);
    for (int word = 0; word < WORDS; word++)
        out[word] = rank * WORDS + word;
    for (int slot = 0; slot < SLOTS; slot++)
        comms[slot] = MPI_COMM_WORLD, types[slot] = MPI_INT;

    for (int step = 0; step < STEPS; step++) {
        const MPI_Comm comm = comms[draw(SLOTS)];
        const MPI_Datatype type = types[draw(SLOTS)];
        const int count = draw(5), root = draw(MOST_RANKS);
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        note(rank), note(size);
        switch (draw(7)) {
        case 0: new_type(type); break;
        case 1: new_comm(comm, rank, size); break;
        case 2: exchange(comm, type, count, (rank + size - 1) % size, (rank + 1) % size); break;
        case 3: one_sided(comm, type, count, (rank + 1) % size); break;
        case 4: small_object(comm); break;
        default: collective(comm, type, count, root % size);
        }
        note_and_clear_input();
    }
    for (int slot = 1; slot < SLOTS; slot++)
        keep_comm(slot, MPI_COMM_WORLD), keep_type(slot, MPI_INT);

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Gather(&digest, 1, MPI_UNSIGNED_LONG_LONG, digests, 1, MPI_UNSIGNED_LONG_LONG, 0, MPI_COMM_WORLD);
    for (int other = 0; rank == 0 && other < size; other++)
        printf("digest %d: %llx\n", other, digests[other]);
    return MPI_Finalize();
}
