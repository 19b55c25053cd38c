/* The two functions behind `smpi_check.h`. */
#include "heap.h"
#include "process.h"

enum { DEEPEST_NESTING = 1024 };

static uint64_t marks[DEEPEST_NESTING];
static size_t depth;

struct check {
    uint32_t stack;
    long live;
};

SMPI_EXPORT int MPI_Smpi_check_begin(void)
{
    smpi_start_late();
    smpi_lock();
    int has_room = depth < DEEPEST_NESTING;
    if (has_room)
        marks[depth++] = smpi_serial;
    smpi_unlock();
    if (!has_room)
        smpi_refuse("smpi_check_begin", "checks nest at most 1024 deep");
    return 0;
}

static void count(struct smpi_tally *tally, uint64_t objects, uint64_t bytes, void *data)
{
    struct check *check = data;
    check->live += objects;
    tally->checked.objects += objects;
    tally->checked.bytes += bytes;
    tally->checked.stack = check->stack;
}

SMPI_EXPORT int MPI_Smpi_check_end(long *live)
{
    struct check check = {.stack = smpi_stack_here()};
    smpi_lock();
    int has_begun = depth > 0;
    uint64_t mark = has_begun ? marks[--depth] : 0;
    smpi_unlock();
    if (!has_begun)
        smpi_refuse("smpi_check_end", "it was called without smpi_check_begin");
    if (smpi_recording)
        smpi_each_live_since(mark, count, &check);
    *live = check.live;
    return 0;
}
