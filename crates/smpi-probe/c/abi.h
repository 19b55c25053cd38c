/* The binary interface of the MPI that this process has loaded. The probe is compiled against no `mpi.h`. */
#ifndef SMPI_ABI_H
#define SMPI_ABI_H

#include "interfaces.h"
#include "record.h"

#pragma GCC visibility push(hidden)

/* Every argument of an MPI function passes as one of these, and none has more than this many. */
typedef uintptr_t smpi_word;
enum { SMPI_MOST_ARGUMENTS = 13 };

/* Room for a status of any interface. */
struct smpi_status {
    _Alignas(8) int words[8];
};

extern struct smpi_abi smpi_abi;

/* Finds the MPI and starts to record, unless that has been done. Ends the process if there is none that we know. */
void smpi_find_mpi(void);

/* The MPI's own function called `name`. Ends the process if it has none. */
void *smpi_real(void **known, const char *name);

/* The same, but NULL if it has none. For a function that not every MPI has. */
void *smpi_optional(const char *name);

/* Calls `function` with `SMPI_MOST_ARGUMENTS` words. It ignores those beyond its own parameters. */
#define SMPI_CALL_WITH(function, words) \
    ((smpi_word(*)(smpi_word, smpi_word, smpi_word, smpi_word, smpi_word, smpi_word, smpi_word, smpi_word, smpi_word, \
                   smpi_word, smpi_word, smpi_word, smpi_word))function)( \
        words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7], words[8], words[9], words[10], \
        words[11], words[12])

/* The same, as work of the MPI. */
smpi_word smpi_call_mpi(void *function, const smpi_word *arguments);

/* Makes a call of the probe's own, which is local and which no wrapper sees. The arguments are words. */
#define SMPI_ASK(name, ...) \
    ({ \
        static void *known; \
        smpi_call_mpi(smpi_real(&known, "PMPI_" #name), (const smpi_word[SMPI_MOST_ARGUMENTS]){__VA_ARGS__}); \
    })

static inline size_t smpi_handle_bytes(enum smpi_kind kind)
{
    int is_pointer = kind == SMPI_KIND_FILE || kind == SMPI_KIND_MEMORY || kind == SMPI_KIND_TOOL;
    return kind == SMPI_KIND_KEYVAL ? sizeof(int) : is_pointer ? sizeof(void *) : (size_t)smpi_abi.handle_bytes;
}

/* A narrow argument comes with anything in its upper half. */
static inline smpi_word smpi_handle_in(enum smpi_kind kind, smpi_word argument)
{
    return smpi_handle_bytes(kind) == sizeof(int) ? (uint32_t)argument : argument;
}

static inline smpi_word smpi_handle_at(enum smpi_kind kind, smpi_word array, size_t index)
{
    return smpi_handle_bytes(kind) == sizeof(int) ? ((const uint32_t *)array)[index] : ((const smpi_word *)array)[index];
}

/* For a datatype or operator of the MPI's own, a number that is the same in every rank. Otherwise 0. It is slow. */
uint64_t smpi_builtin_id(enum smpi_kind kind, smpi_word handle);

int smpi_is_null_or_predefined(enum smpi_kind kind, smpi_word handle);

/* Returns how many datatypes `datatype` was made from, or -1 if it is predefined. */
int64_t smpi_parts_of_datatype(smpi_word datatype);

#pragma GCC visibility pop
#endif
