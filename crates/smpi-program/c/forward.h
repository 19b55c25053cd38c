/* The library that stands in for MPI in a rank's process, and forwards its calls to the simulator.
 *
 * `wire.rs` describes the messages. Only one rank runs at a time, and it runs until it needs an answer. */
#ifndef SMPI_FORWARD_H
#define SMPI_FORWARD_H

#pragma GCC visibility push(default)
#include "mpi.h"
#pragma GCC visibility pop
#include "smpi_probe.h"

#include <stddef.h>

#define SMPI_EXPORT __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)

/* Not functions of the table, but numbered after them. */
enum smpi_notice { SMPI_HELLO = 0xff00, SMPI_RETURN, SMPI_CRASH, SMPI_EXIT, SMPI_SLEEP };

#define SMPI_ARGUMENTS(...) (const int64_t[]){__VA_ARGS__}, sizeof (const int64_t[]){__VA_ARGS__} / 8

/* Makes a call, and waits for its result. */
int64_t smpi_call(uint32_t function, const int64_t *arguments, size_t count);
/* The same, with a copy of memory that the call reads, if that is small. */
int64_t smpi_call_with(uint32_t function, const void *address, uint64_t bytes, const int64_t *arguments, size_t count);

/* Stops the run, for a function of the table that is not simulated. */
SMPI_EXPORT int smpi_unsupported(uint32_t function);

/* Whether MPI is running, and this is the one thread that may call it. */
int smpi_is_only_caller(void);
/* Whether the rank is outside every call and callback. */
int smpi_may_block(void);

/* Whether the next call may be queued with this many bytes of attachments. */
int smpi_may_queue(uint64_t bytes);
/* Queues a call, and returns a handle for it to create if it is given the null handle of that kind. */
int smpi_queue(uint32_t function, int null_handle, const int64_t *arguments, size_t count);
/* Adds a copy of memory that the call being queued reads. */
void smpi_attach(const void *address, uint64_t bytes);
/* Ends the call being queued. */
void smpi_commit(void);

/* Sends what is queued and then a notice, to which there is no answer. */
void smpi_send_last(enum smpi_notice notice, const int64_t *arguments, size_t count);
/* Connects to the simulator, unless that has been done. */
void smpi_connect(void);
void smpi_report_crash(int signal, void *address);
/* Whether this process is a child that a rank has forked. */
extern int smpi_is_forked;
__attribute__((noreturn)) void smpi_give_up(const char *message);

/* Whether a free or a dup may run one of the program's callbacks. */
extern int smpi_has_callbacks;
/* The function whose arguments are being read or written here, plus one. */
extern uint32_t smpi_function_in_progress;

/* tools.c: `code`, if the tool interface has been started. */
int smpi_tool_result(int code);

/* bindings.c */

/* A function of the program with a value for its last parameter. To the simulator, it is an address like any other. */
struct smpi_closure {
    void (*function)(), (*destructor)(void *), *state;
    struct smpi_closure *older;
};
/* NULL for a plain function. */
const struct smpi_closure *smpi_closure_at(int64_t address);
void smpi_end_closures(void);

/* The functions through which another language's attribute callbacks are called. */
struct smpi_proxies {
    int keyval;
    int (*copy)(int64_t function, int object, int keyval, int64_t extra, int sort, int64_t value, int64_t *copy, int *flag);
    int (*delete)(int64_t function, int object, int keyval, int sort, int64_t value, int64_t extra);
};
/* NULL for a keyval of C, or any other word. */
const struct smpi_proxies *smpi_proxies_of(int64_t keyval);

/* More than any attachment may be. */
#define SMPI_TOO_MUCH ((uint64_t)1 << 40)

static inline uint64_t smpi_array_bytes(const void *array, int64_t length, size_t each)
{
    return length < 0 || length > INT32_MAX || (length && !array) ? SMPI_TOO_MUCH : length * each;
}

static inline uint64_t smpi_string_bytes(const char *string)
{
    return string ? __builtin_strlen(string) + 1 : SMPI_TOO_MUCH;
}

/* The size of a predefined datatype without holes, which its handle spells out, or else 0. */
static inline int smpi_basic_size(MPI_Datatype datatype)
{
    return (uint32_t)datatype >> 16 == 0x4c00 ? datatype >> 8 & 0xff : 0;
}

static inline uint64_t smpi_payload_bytes(const void *buffer, int64_t count, MPI_Datatype datatype)
{
    return smpi_basic_size(datatype) ? smpi_array_bytes(buffer, count, smpi_basic_size(datatype)) : SMPI_TOO_MUCH;
}

/* Gives a function that is defined as PMPI_x its other name, which a profiling tool may take over. */
#define SMPI_ALIAS(name) SMPI_EXPORT __attribute__((weak, alias("P" #name))) __typeof__(P##name) name

#pragma GCC visibility pop
#endif
