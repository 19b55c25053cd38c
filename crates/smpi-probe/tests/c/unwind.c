/* Our rules for stepping out of a frame against libgcc's unwinder, on stacks with frames of many shapes. */
#include "../../c/unwind.c"

#include <alloca.h>
#include <assert.h>
#include <stdlib.h>
#include <unwind.h>

enum { RBP_IN_DWARF = 6, MOST_FRAMES = 256 };

static struct frame {
    uintptr_t address, stack_pointer, rbp;
} frames[MOST_FRAMES];
static int depth, compared, declined;

static _Unwind_Reason_Code note(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    if (_Unwind_GetIP(context))
        frames[depth++] = (struct frame){_Unwind_GetIP(context), _Unwind_GetCFA(context), _Unwind_GetGR(context, RBP_IN_DWARF)};
    return _URC_NO_REASON;
}

/* A saved register may lie where the sanitizer thinks that nothing does. */
__attribute__((noinline, no_sanitize("address"))) static void compare(void)
{
    depth = 0;
    _Unwind_Backtrace(note, NULL);
    for (const struct frame *frame = frames + 1; frame + 1 < frames + depth; frame++) {
        struct smpi_unwind_rule rule = smpi_unwind_rule_at(frame->address - 1);
        if (rule.base == SMPI_BASE_UNKNOWN) {
            declined++;
            continue;
        }
        uintptr_t top = (rule.base == SMPI_BASE_RBP ? frame->rbp : frame->stack_pointer) + rule.top_offset;
        assert(top == frame[1].stack_pointer && ((uintptr_t *)top)[-1] == frame[1].address);
        assert((rule.saved_rbp ? *(uintptr_t *)(top + rule.saved_rbp) : frame->rbp) == frame[1].rbp);
        compared++;
    }
    assert(smpi_unwind_rule_at(frames[depth - 1].address - 1).base == SMPI_OUTERMOST);
}

static void descend(int levels);
static int levels_in_sort;

static int in_sort(const void *a, const void *b)
{
    descend(levels_in_sort);
    return a != b;
}

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define SHAPE(name, locals) \
    __attribute__((noinline)) static void name(int levels) \
    { \
        locals; \
        KEEP(room); \
        descend(levels); \
        KEEP(room); \
    }
SHAPE(small, char room[8] = "")
SHAPE(large, char room[70000] = "")
SHAPE(sized_at_run_time, char *room = alloca(1 + rand() % 500))
SHAPE(aligned, _Alignas(256) char room[256] = "")

__attribute__((noinline)) static void through_libc(int levels)
{
    int pair[2] = {0};
    levels_in_sort = levels;
    qsort(pair, 2, sizeof *pair, in_sort);
}

static void descend(int levels)
{
    static void (*const shapes[])(int) = {small, large, sized_at_run_time, aligned, through_libc};
    if (levels)
        shapes[rand() % 5](levels - 1);
    else
        compare();
}

int main(void)
{
    for (int round = 0; round < 300; round++)
        descend(round % 12);
    assert(compared > 1000 && declined < compared / 10);
    return 0;
}
