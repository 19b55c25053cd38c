/* One cycle of a collective's sweep. The arguments and the expected buffers come from the simulator's own sweep.
 *
 * A reproducer is cut from this file: it takes the paragraphs that it needs, and of the WHEN lines those of its run.
 * So a definition has no blank line in it, and a line has one MPI call. */

enum passing { AS_BUFFER, AS_NULL, AS_IN_PLACE };

/* A buffer of `words`, which holds `before` and must come to hold `after` in its first `compared` words. */
struct side {
    enum passing passing;
    int words, start, compared;
    const int *counts, *displacements;
    const unsigned *before, *after;
    unsigned *memory;
};

struct call {
    int root;
    struct side send, receive;
};

static MPI_Comm world;

static struct call *calls;

static int call_count;

static void *buffer(const struct side *side)
{
    return side->passing == AS_IN_PLACE ? MPI_IN_PLACE : side->passing == AS_NULL ? NULL : side->memory + side->start;
}

static void fill(struct side *side)
{
    if (!side->memory)
        side->memory = calloc(side->words + 1, sizeof *side->memory);
    if (side->before)
        memcpy(side->memory, side->before, side->words * sizeof *side->memory);
}

static void compare(const struct side *side, const char *name)
{
    if (side->passing == AS_IN_PLACE || !side->after || !memcmp(side->memory, side->after, side->compared * sizeof *side->memory))
        return;
    int word = 0;
    while (side->memory[word] == side->after[word])
        word++;
    wrong(name, word - side->start, side->memory[word], side->after[word]);
}

static unsigned combine(unsigned left, unsigned right)
{
    WHEN("non-commutative") return (left >> 16 | 1) * (right >> 16 | 1) << 16 | ((left * (right >> 16 | 1) + right) & 0xffff);
    return left + right + 1;
}

static void reduce(void *from, void *to, int *count, MPI_Datatype *type)
{
    unsigned *left = from, *right = to;
    if (!calls->send.before && !calls->receive.before)
        return; /* the result is not compared */
    for (int index = 0; index < *count; index++) {
        WHEN("words") right[index] = combine(left[index], right[index]);
        WHEN("holes") right[3 * index] = combine(left[3 * index], right[3 * index]);
        WHEN("holes") right[3 * index + 2] = combine(left[3 * index + 2], right[3 * index + 2]);
        WHEN("negative-bound") right[2 * index - 1] = combine(left[2 * index - 1], right[2 * index - 1]);
    }
}

static void collective(void)
{
    MPI_Comm comm = world;
    MPI_Datatype type = MPI_UNSIGNED, part, types[size];
    MPI_Op op = MPI_SUM;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    WHEN("dup") MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    WHEN("split") MPI_Comm_split(MPI_COMM_WORLD, rank >= size - 2, -rank, &comm);
    WHEN("holes") MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &type);
    WHEN("mixed-types") if (rank % 2) MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &type);
    WHEN("empty-type") MPI_Type_contiguous(0, MPI_UNSIGNED, &type);
    WHEN("negative-bound") MPI_Type_indexed(1, (int[]){1}, (int[]){-1}, MPI_UNSIGNED, &part);
    WHEN("negative-bound") MPI_Type_create_resized(part, -4, 8, &type);
    WHEN("negative-bound") MPI_Type_free(&part);
    if (type != MPI_UNSIGNED) MPI_Type_commit(&type);
    WHEN("user-op") MPI_Op_create(reduce, 1, &op);
    WHEN("non-commutative") MPI_Op_create(reduce, 0, &op);
    for (int peer = 0; peer < size; peer++)
        types[peer] = type;
    for (int index = 0; index < call_count; index++) {
        struct side *in = &calls[index].send, *out = &calls[index].receive;
        fill(in), fill(out);
        void *send = buffer(in), *receive = buffer(out);
        int root = calls[index].root;
        MPI_Request *request = &requests[index];
        /* A line for each collective goes here. */
        WHEN("persistent") MPI_Start(request);
        WHEN("persistent") MPI_Wait(request, MPI_STATUS_IGNORE);
        WHEN("persistent") compare(in, "send"), compare(out, "receive"), fill(in), fill(out);
        WHEN("persistent") MPI_Start(request);
        WHEN("persistent") MPI_Wait(request, MPI_STATUS_IGNORE);
        WHEN("persistent") MPI_Request_free(request);
    }
    if (type != MPI_UNSIGNED) MPI_Type_free(&type);
    if (op != MPI_SUM) MPI_Op_free(&op);
    WHEN("non-blocking") MPI_Waitall(call_count, requests, MPI_STATUSES_IGNORE);
    if (comm != world) MPI_Comm_free(&comm);
    for (int index = 0; index < call_count; index++)
        compare(&calls[index].send, "send"), compare(&calls[index].receive, "receive");
}
