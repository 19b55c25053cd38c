/* One call of an MPI function, and the table's description of that function. `functions.c` is made from the table. */
#ifndef SMPI_CALLS_H
#define SMPI_CALLS_H

#include "abi.h"
#include "stacks.h"
#include "table.h"

#pragma GCC visibility push(hidden)

/* A parameter that is a handle, points to one or is an array of them. */
struct smpi_parameter {
    uint8_t position, role, kind, shape;
    uint8_t length; /* for an array, the position of its length plus one, or 0 */
};

/* A parameter that is a buffer, and the positions of those that describe it. */
struct smpi_buffer_parameter {
    uint8_t position;
    uint8_t count; /* plus one, or 0 for a single element */
    uint8_t datatype, role, has_array_of_counts;
    uint8_t displacements; /* plus one, or 0 */
};

/* What a call moves, and with whom. */
struct smpi_traffic {
    uint16_t form;      /* equal for collectives that match each other, and 0 for any other call */
    uint8_t makes_team; /* all ranks of its communicator make a new one, or a window */
    uint8_t has_large_counts, posts_synchronization;
    uint8_t buffer_count;
    struct smpi_buffer_parameter buffers[2];
};

struct smpi_function {
    const char *profiling_name; /* with the `P` */
    uint8_t step, effect, is_persistent, creates_request;
    uint8_t needs_site; /* whenever it succeeds */
    uint8_t may_block;  /* until other ranks do something */
    uint8_t may_signal; /* another rank may learn from it that this one has come so far */
    uint8_t has_window;
    uint8_t handle_count;
    struct smpi_parameter handles[6];
    uint16_t callbacks;               /* a bit for the position of each function pointer */
    uint8_t positions[SMPI_MEANINGS]; /* of the parameter with each meaning, plus one, or 0 */
    struct smpi_traffic traffic;
};
extern const struct smpi_function smpi_functions[];
/* Every function of the table, with or without a wrapper, in the order of `strcmp`. */
extern const char *const smpi_names[];

struct smpi_call {
    const struct smpi_function *function;
    const char *name;
    smpi_word *arguments;
    const uintptr_t *caller;
    int has_site;
    struct smpi_site site;
};

/* What a wrapper does. `is_tools_turn` holds for the `MPI_` name, which a profiling tool may have taken over. */
int smpi_wrap(size_t number, smpi_word *arguments, int is_tools_turn, const uintptr_t *caller);
/* The same, for a frequent call. `like` is a description that differs from the function's in no more than the name. */
int smpi_wrap_like(const struct smpi_function *like, size_t number, smpi_word *arguments, int is_tools_turn, const uintptr_t *caller);

/* What it does in a meter. */
int smpi_pass_on(size_t number, smpi_word *arguments, int is_public);

struct smpi_site smpi_site_at(const uintptr_t *caller);

/* Who makes the call. The first use walks the stack, so it must not hold the lock. */
static inline struct smpi_site smpi_site_of(struct smpi_call *call)
{
    if (!call->has_site)
        call->site = smpi_site_at(call->caller);
    call->has_site = 1;
    return call->site;
}

static inline int smpi_has(const struct smpi_call *call, enum smpi_meaning meaning)
{
    return call->function->positions[meaning];
}

static inline smpi_word *smpi_argument(const struct smpi_call *call, enum smpi_meaning meaning)
{
    return &call->arguments[call->function->positions[meaning] - 1];
}

static inline int smpi_int(const struct smpi_call *call, enum smpi_meaning meaning)
{
    return (int)*smpi_argument(call, meaning);
}

static inline int *smpi_ints(const struct smpi_call *call, enum smpi_meaning meaning)
{
    return (int *)*smpi_argument(call, meaning);
}

/* The count at `index` of an array that the call is given. */
static inline int64_t smpi_count_in(const struct smpi_call *call, smpi_word array, size_t index)
{
    return call->function->traffic.has_large_counts ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

static inline int64_t smpi_count_of(const struct smpi_call *call, smpi_word argument)
{
    return call->function->traffic.has_large_counts ? (int64_t)argument : (int)argument;
}

/* False for a test or probe that has found nothing. */
static inline int smpi_has_succeeded(const struct smpi_call *call)
{
    return !smpi_has(call, SMPI_MEANING_FLAG) || *smpi_ints(call, SMPI_MEANING_FLAG);
}

#pragma GCC visibility pop
#endif
