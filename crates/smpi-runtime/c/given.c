/* What the life cycles can use without making it. A reproducer takes the paragraphs that it needs. */

static int data[WORDS];

static int result[WORDS];

static char room[4 * WORDS];

static int next;

static int previous;

static int ones[64];

static int ascending[64];

static const char *file_name = "cycle.tmp";

static int succeed(void)
{
    return MPI_SUCCESS;
}

static int fail(void)
{
    return MPI_ERR_OTHER;
}

static void prepare(void)
{
    data[0] = rank + 1;
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    for (int index = 0; index <= size; index++) ones[index] = 1;
    for (int index = 0; index <= size; index++) ascending[index] = index;
}
