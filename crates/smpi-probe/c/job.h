/* Which job a process belongs to, and how it was started. */
#ifndef SMPI_JOB_H
#define SMPI_JOB_H

#pragma GCC visibility push(hidden)

/* Notes what the program may change before it starts its MPI. */
void smpi_job_at_load(void);

/* Adds this rank's facts to its record. */
void smpi_record_job(int is_spawned);

/* A name that a process keeps through `exec`, and that no other has, though a long suite uses each id many times. */
enum { SMPI_LONGEST_PROCESS_NAME = 112 };
void smpi_name_process(int process, char name[SMPI_LONGEST_PROCESS_NAME]);

/* Whether `program` is the name or path of one that starts jobs. */
int smpi_is_launcher(const char *program);

#pragma GCC visibility pop
#endif
