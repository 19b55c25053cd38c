/* The library that stands in for MPI in a rank's process, and forwards its calls to the simulator.
 *
 * `wire.rs` describes the messages. A rank runs until it needs an answer. */
#ifndef SMPI_FORWARD_H
#define SMPI_FORWARD_H

#pragma GCC visibility push(default)
#include "mpi.h"
#pragma GCC visibility pop
#include "smpi_probe.h"

#include <stddef.h>

#define SMPI_EXPORT __attribute__((visibility("default")))
#define SMPI_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#pragma GCC visibility push(hidden)

/* Not functions of the table, but numbered after them. */
enum smpi_notice { SMPI_HELLO = 0xff00, SMPI_RETURN, SMPI_CRASH, SMPI_EXIT, SMPI_SLEEP };

#define SMPI_ARGUMENTS(...) (const int64_t[]){__VA_ARGS__}, sizeof (const int64_t[]){__VA_ARGS__} / 8

/* Makes a call, and waits for its result. */
int64_t smpi_call(uint32_t function, const int64_t *arguments, size_t count);
/* The same, with a copy of memory that the call reads, if that is small. */
int64_t smpi_call_with(uint32_t function, const void *address, uint64_t bytes, const int64_t *arguments, size_t count);

/* `bytes` if so many at `address` are sure to be readable, or else 0. */
uint64_t smpi_if_mapped(const void *address, uint64_t bytes);

/* Stops the run, for a function of the table that is not simulated. */
SMPI_EXPORT int smpi_unsupported(uint32_t function);

/* Whether MPI has started, and this is the main thread, and nothing can be in the way of a call from it. */
int smpi_may_call_unasked(void);
/* False in a forked child, and in a signal handler that has interrupted a call. */
int smpi_can_call(void);
int smpi_is_in_callback(void);
extern int smpi_is_finalized;

/* Whether the next call may be queued with this many bytes of attachments. If so, it must be. */
int smpi_start_queueing(uint64_t bytes);
/* Queues a call, and returns a handle for it to create if it is given the null handle of that kind. */
int smpi_queue(uint32_t function, int null_handle, const int64_t *arguments, size_t count);
/* Adds a copy of memory that the call being queued reads. */
void smpi_attach(const void *address, uint64_t bytes);
/* Ends the call being queued. */
void smpi_commit(void);

/* Whether errors come back to the program, so that only calls that are sure to succeed may be queued. */
extern int smpi_may_return_errors;
/* Whether the program is known to hold `handle`, which is of the kind of `null_handle`. */
int smpi_is_live(int handle, int null_handle);
/* Whether it is known to hold `handle`, or that is none that a call creates. */
int smpi_is_usable(int handle);
void smpi_note_live(int handle);
void smpi_note_freed(int handle);
/* One number for a function and the arguments that decide whether it succeeds. */
uint64_t smpi_likeness(const int64_t *words, size_t count);
int smpi_has_succeeded_before(uint64_t likeness);
void smpi_note_success(uint64_t likeness);

/* Waits until the simulator has a core for this rank. */
void smpi_wait_for_start(void);
/* Connects to the simulator, unless that has been done. */
void smpi_connect(void);
/* Lets several threads be in MPI at once. The rank must be connected. */
void smpi_allow_threads(void);
void smpi_report_exit(int status);
/* Whether this process is a child that a rank has forked. */
extern int smpi_is_forked;
__attribute__((noreturn)) void smpi_give_up(const char *message);

/* Whether a free or a dup may run one of the program's callbacks. */
extern int smpi_has_callbacks;
/* The function whose arguments are being read or written here, plus one. */
extern SMPI_THREAD_LOCAL uint32_t smpi_function_in_progress;

/* Neither null nor `MPI_IN_PLACE`. */
#define SMPI_IS_ADDRESS(pointer) ((intptr_t)(pointer) >= 4096)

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
