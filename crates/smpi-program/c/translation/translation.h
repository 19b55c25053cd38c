/* The library that stands in for Open MPI's and for the standard ABI's, between the probe and the forwarding library.
 *
 * It turns the program's values into MPICH's, which are the only ones that the simulator knows, and the results back.
 * In a program that was built for MPICH it passes each call on as it is. `build/translation.rs` writes its tables. */
#ifndef SMPI_TRANSLATION_H
#define SMPI_TRANSLATION_H

#include "smpi_probe.h"

#include <stddef.h>

/* For the simulator's constants and types. Nothing here calls a function by its name. */
#pragma GCC visibility push(default)
#include "mpi.h"
#pragma GCC visibility pop

#define SMPI_EXPORT __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)

/* values.c */

/* The headings of `constants.txt`. */
enum smpi_family {
    /* Handles. In the program each is a pointer, and in MPICH only a file is. */
    SMPI_COMM, SMPI_GROUP, SMPI_WIN, SMPI_SESSION, SMPI_MESSAGE, SMPI_INFO, SMPI_ERRHANDLER, SMPI_REQUEST, SMPI_OP, SMPI_DATATYPE,
    SMPI_FILE,
    /* As wide as a pointer on both sides. */
    SMPI_DISPLACEMENT, SMPI_BUFFER, SMPI_WEIGHTS, SMPI_VARIABLE,
    /* An `int` on both sides. */
    SMPI_KEYVAL, SMPI_RANK, SMPI_TAG, SMPI_THREAD_LEVEL, SMPI_COMPARISON, SMPI_TOPOLOGY, SMPI_SPLIT_TYPE, SMPI_ORDER,
    SMPI_DISTRIBUTION, SMPI_BLOCK_SIZE, SMPI_TYPE_CLASS, SMPI_COMBINER, SMPI_LOCK_TYPE, SMPI_FLAVOR, SMPI_MODEL, SMPI_WHENCE,
    SMPI_NAME_LENGTH, SMPI_MESSAGE_LENGTH, SMPI_KEY_LENGTH, SMPI_VERSION, SMPI_SUBVERSION, SMPI_MAJOR, SMPI_MINOR, SMPI_ERROR,
    /* The bits of an `int`. */
    SMPI_ASSERTIONS, SMPI_ACCESS_MODE,
    SMPI_FAMILIES
};

static inline size_t smpi_programs_bytes(enum smpi_family family)
{
    return family < SMPI_KEYVAL ? sizeof(int64_t) : sizeof(int);
}

static inline size_t smpi_own_bytes(enum smpi_family family)
{
    return family >= SMPI_FILE && family < SMPI_KEYVAL ? sizeof(int64_t) : sizeof(int);
}

#define SMPI_ABSENT INT64_MIN

struct smpi_constant {
    const char *name;
    int64_t own, programs;
};
extern struct smpi_constant smpi_constants[];
void smpi_add_constants(int is_standard);
/* Those of one family come together. */
void smpi_add_constant(enum smpi_family family, const char *name, int64_t own, int64_t programs);

/* The program's interface. Unless that is MPICH's, the functions below work from now on. */
enum smpi_interface smpi_prepare(void);

/* From the program's value to MPICH's, and back. Both ignore the upper half of what is narrow. */
int64_t smpi_inward(enum smpi_family family, int64_t value);
int64_t smpi_outward(enum smpi_family family, int64_t value);
/* The place of the program's constant for `value`, which lasts. */
const void *smpi_lasting(enum smpi_family family, int value);
/* The program's first constant of a family. */
int64_t smpi_first_of(enum smpi_family family);

/* Open MPI's status. The standard's starts alike, and the rest of it is ours to lay out. */
struct smpi_status {
    int source, tag, error, is_cancelled;
    uint32_t bytes_low, bytes_high;
};
extern size_t smpi_status_bytes;
MPI_Status smpi_status_inward(const struct smpi_status *status);
/* Writes only the fields in which `status` differs from `before`. */
void smpi_status_outward(const MPI_Status *status, const MPI_Status *before, struct smpi_status *to);
/* No call leaves this in a field or a variable. */
enum { SMPI_UNWRITTEN = INT32_MIN + 1 };
extern const MPI_Status smpi_unwritten_status;

__attribute__((noreturn)) void smpi_stop(const char *problem);

/* calls.c */

enum smpi_sort {
    SMPI_AS_VALUE,
    SMPI_AS_NUMBER, /* a handle that has been made an `int` */
    SMPI_AS_ARRAY,
    SMPI_AS_STATUSES,
    SMPI_AS_CALLBACK,
    SMPI_AS_TEXT,      /* a result, for which the program may have less room than MPICH asks for */
    SMPI_AS_ATTRIBUTE, /* the place for a value, between the key and the flag */
    SMPI_AS_FIXED,     /* a result that is the one constant of its family, if the program has that */
    SMPI_AS_CONTENTS,  /* the integers that the call's datatype was made from */
};

enum smpi_length { SMPI_ONE, SMPI_GIVEN_AS_INT, SMPI_GIVEN_AS_COUNT, SMPI_PEERS, SMPI_SOURCES, SMPI_DESTINATIONS };

enum { SMPI_MOST_ARGUMENTS = 13 };

struct smpi_parameter {
    uint8_t position, sort, family;
    uint8_t is_read : 1, is_written : 1;
    uint8_t has_length : 1; /* whether the parameter after a text takes its length */
    uint8_t length;
    uint8_t counter; /* the position of the length, or of the communicator that decides it */
    uint8_t buffer;  /* that of the buffer which an array of datatypes describes */
    uint8_t form;    /* of a callback */
};

/* It holds no pointer, which the loader would have to adjust in every rank. */
struct smpi_function {
    char profiling_name[40];
    uint8_t result_sort, result_family, parameter_count;
    struct smpi_parameter parameters[SMPI_MOST_ARGUMENTS];
};
extern const struct smpi_function smpi_functions[];
/* The forwarding library's functions, once they are looked up. */
extern void *_Atomic smpi_behind[];

int64_t smpi_translate(size_t number, const int64_t *arguments, const void *caller);

/* Every argument and result passes as a word. The C names are others, since `mpi.h` declares these with types. */
#define SMPI_FUNCTION(number, name, parameters, ...) \
    SMPI_EXPORT int64_t profiling_##name parameters __asm__("P" #name); \
    int64_t profiling_##name parameters \
    { \
        return smpi_translate(number, (const int64_t[SMPI_MOST_ARGUMENTS]){__VA_ARGS__}, __builtin_return_address(0)); \
    } \
    SMPI_EXPORT __attribute__((weak, alias("P" #name))) int64_t public_##name parameters __asm__(#name);

/* callbacks.c */

enum smpi_form {
    SMPI_PLAIN, SMPI_REDUCTION, SMPI_REDUCTION_WITH_STATE, SMPI_COPY, SMPI_DELETE, SMPI_HANDLER, SMPI_HANDLER_WITH_STATE,
    SMPI_QUERY, SMPI_CONVERSION, SMPI_EXTENT,
};

/* What the simulator is to call in place of the program's `function`, which takes a handle of `family`. */
int64_t smpi_callback_for(int64_t function, enum smpi_form form, enum smpi_family family);
/* Runs the error handler that the latest call has made due, now that the program has the call's results. */
void smpi_run_handler(void);

int smpi_copy_attribute(int64_t object, int keyval, void *extra, void *value, void **copy, int *flag);

/* open_mpi.c */

/* Open MPI's are no smaller, and the loader warns only of a datum that is larger than an executable's copy of it. */
#define SMPI_SMALLEST_OBJECT 256

/* Like a stub, it has no default version: the loader binds to it, and `dlsym` does not find it. So what asks in that
 * way which MPI it has, as mpi4py's wheels do, is not told Open MPI. */
#define SMPI_DATUM(name, bytes) \
    SMPI_EXPORT _Alignas(8) char stub_##name[bytes] = {0}; \
    __asm__(".symver stub_" #name ", " #name "@STUB");

int64_t smpi_address_of(const char *datum);
/* Whether `function` is one of Open MPI's callbacks that do nothing. */
int smpi_is_null_callback(int64_t function);
/* Stops the run if `caller` is in Open MPI's Fortran library. */
void smpi_refuse_fortran(const void *caller);

#pragma GCC visibility pop
#endif
