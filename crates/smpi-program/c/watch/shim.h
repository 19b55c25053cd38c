/* What the generated wrappers call. The shim is compiled by the compiler wrapper of the program's MPI. */
#ifndef SMPI_SHIM_H
#define SMPI_SHIM_H

#include "track.h"

#include <mpi.h>

#pragma GCC visibility push(hidden)

/* A handle is an integer in one MPI and a pointer in another. */
#define WORD(handle) ((uint64_t)(uintptr_t)(handle))

/* Open MPI's Fortran library calls the `PMPI_` names, so a wrapper takes both. */
#define EXPORT_WRAPPER(name) \
    SMPI_EXPORT __typeof__(wrap_##name) as_##name __asm__(#name) __attribute__((alias("wrap_" #name))); \
    SMPI_EXPORT __typeof__(wrap_##name) as_P##name __asm__("P" #name) __attribute__((alias("wrap_" #name)));

/* The function called `name` in the libraries behind the shim, looked up once. */
void *smpi_find_real(const char *name);
#define REAL(wrapper, name) \
    ({ \
        static void *real; \
        void *found = __atomic_load_n(&real, __ATOMIC_RELAXED); \
        if (!found) \
            __atomic_store_n(&real, found = smpi_find_real(name), __ATOMIC_RELAXED); \
        (__typeof__(&wrapper))found; \
    })

/* life.c */
void smpi_before_init(void);
void smpi_after_init(void);

/* handles.c. `variable` is where the program keeps the handle, which tells equal handles apart. */
void smpi_created(enum smpi_kind kind, const char *call, uint64_t handle, const void *variable, uint64_t bytes);
/* For a request that is not persistent, which it may replace by an equivalent one. */
void smpi_created_request(const char *call, MPI_Request *request);
/* For the calls that return a mix of derived and predefined datatypes. */
void smpi_created_unless_named(const char *call, const MPI_Datatype *type);
size_t smpi_datatypes_in(MPI_Datatype type);

/* A free is noted before the call, since another thread may get the same handle right after it. */
struct smpi_freed {
    struct smpi_tally *tally;
    uint64_t key, bytes;
};
struct smpi_freed smpi_freeing(enum smpi_kind kind, const char *call, uint64_t handle, const void *variable);
void smpi_free_failed(struct smpi_freed freed, const void *variable);
void smpi_using(enum smpi_kind kind, const char *call, uint64_t handle);
/* For a handle that the program is shown but need not free. */
void smpi_lent(enum smpi_kind kind, uint64_t handle);

/* The requests that a wait or test was given. Those that it sets to null are freed. */
struct smpi_completing {
    MPI_Request *before, few[32];
    int count;
    uint64_t serial;
};
void smpi_before_completing(struct smpi_completing *completing, const MPI_Request *requests, int count);
void smpi_after_completing(struct smpi_completing *completing, const MPI_Request *requests);

#pragma GCC visibility pop
#endif
