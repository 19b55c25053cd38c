/* For a sweep: lists the calls that can fail, and makes one of them fail. */
#ifndef SMPI_FAULTS_H
#define SMPI_FAULTS_H

#include "record.h"

#pragma GCC visibility push(hidden)

struct smpi_call;

/* Whether either is wanted. Nothing else here is called without it. */
extern int smpi_has_faults;

/* Reads from the environment what the sweep wants. Needs a record. */
void smpi_join_sweep(void);

/* `bytes`, or if this allocation is to fail, more than any allocator has. */
size_t smpi_bytes_or_too_many(size_t bytes, const char *call, const uintptr_t *caller);

/* If `call` is to fail, raises the error as its MPI would, and returns it. Otherwise 0. */
int smpi_injected_error(struct smpi_call *call);

/* A launcher kills the other ranks when one exits with an error, before they have scanned. So this exits with 0. */
void smpi_exit_after_fault(void);

#pragma GCC visibility pop
#endif
