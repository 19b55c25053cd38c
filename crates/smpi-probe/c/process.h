/* The start and end of a process under the probe. */
#ifndef SMPI_PROCESS_H
#define SMPI_PROCESS_H

#include "record.h"

#pragma GCC visibility push(hidden)

/* Whether the process had run for a while before it loaded an MPI, so that some of its blocks are unknown. */
extern int smpi_started_late;

/* The stack of the MPI call that this thread has just entered, or 0. It saves the simulator's library a walk. */
extern SMPI_THREAD_LOCAL uint32_t smpi_stack_of_call;

/* Starts to record if the process is linked to an MPI. Only the first call does anything. */
void smpi_start(void);
/* Starts to record now, unless that has been done. */
void smpi_start_late(void);

/* Called when MPI_Init has succeeded. */
void smpi_initialized(int rank, int size, int is_spawned);

/* Notes why and where the process ends. The code is an exit status, an error code or a signal. */
void smpi_ending(enum smpi_ending ending, int code);

/* Leaves the message where the judge finds it, if the disk allows, and ends the process. */
__attribute__((noreturn)) void smpi_refuse(const char *problem, const char *detail);

/* python.c */
void smpi_look_for_python(void);

#pragma GCC visibility pop
#endif
