/* Compares the probe's values for this MPI's binary interface with those of its header. */
#define _GNU_SOURCE
#include "interfaces.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>

#if defined(MPI_ABI)
static const struct smpi_abi abi = SMPI_STANDARD_ABI;
#define VALUE(in_mpich, in_standard, in_open_mpi) in_standard
#elif defined(OPEN_MPI)
static const struct smpi_abi abi = SMPI_OPEN_MPI_ABI;
#define VALUE(in_mpich, in_standard, in_open_mpi) dlsym(RTLD_DEFAULT, in_open_mpi)
#else
static const struct smpi_abi abi = SMPI_MPICH_ABI;
#define VALUE(in_mpich, in_standard, in_open_mpi) in_mpich
#endif

#ifndef MPI_ERRORS_ABORT
#define MPI_ERRORS_ABORT 0
#endif

static int faults;

static void compare(const char *name, uintptr_t theirs, uintptr_t ours)
{
    if (theirs != ours)
        faults += fprintf(stderr, "%s is %#lx, not %#lx\n", name, theirs, ours) > 0;
}

#define SAME(theirs, ours) compare(#theirs, (uintptr_t)(theirs), (uintptr_t)(ours));
#define SAME_HANDLE(name, kind, ...) SAME(name, VALUE(__VA_ARGS__))

int main(void)
{
    SMPI_PREDEFINED(SAME_HANDLE)
    SAME(MPI_SUCCESS, SMPI_SUCCESS)
    SAME(MPI_UNDEFINED, SMPI_UNDEFINED)
    SAME(sizeof(MPI_Comm), abi.handle_bytes)
    SAME(sizeof(MPI_Request), abi.handle_bytes)
    SAME(sizeof(MPI_File), sizeof(void *))
    SAME(sizeof(MPI_T_cvar_handle), sizeof(void *))
    SAME(MPI_T_PVAR_HANDLE_NULL, 0)
    SAME(MPI_ANY_SOURCE, abi.any_source)
    SAME(MPI_ANY_TAG, abi.any_tag)
    SAME(MPI_LOCK_SHARED, abi.lock_shared)
    SAME(MPI_PROC_NULL, abi.proc_null)
    SAME(sizeof(MPI_Status), abi.status_bytes)
    SAME(offsetof(MPI_Status, MPI_SOURCE), abi.source_word * sizeof(int))
    SAME(offsetof(MPI_Status, MPI_TAG), abi.tag_word * sizeof(int))
    SAME(offsetof(MPI_Status, MPI_ERROR), abi.error_word * sizeof(int))
    SAME(MPI_STATUS_IGNORE, abi.status_ignore)
    SAME(MPI_STATUSES_IGNORE, abi.status_ignore)
    SAME(MPI_COMBINER_NAMED, abi.combiner_named)
    SAME(MPI_COMBINER_F90_REAL, abi.first_combiner_f90)
    SAME(MPI_COMBINER_F90_COMPLEX, abi.first_combiner_f90 + 1)
    SAME(MPI_COMBINER_F90_INTEGER, abi.first_combiner_f90 + 2)
#if MPI_VERSION >= 5
    SAME(MPI_COMBINER_VALUE_INDEX, abi.combiner_value_index)
#endif
    return faults > 0;
}
