/* The call in which a rank may wait for others, and the thread that notices when it stays there. */
#ifndef SMPI_BLOCKED_H
#define SMPI_BLOCKED_H

#include "facts.h"
#include "handles.h"

#pragma GCC visibility push(hidden)

/* blocked.c */

/* Before such a call. `name` is the number of its text, and `completing` is empty unless it is a wait. */
void smpi_enter_blocking(struct smpi_call *call, uint32_t name, struct smpi_team awaited, const struct smpi_data *data, size_t count,
                         const struct smpi_completing *completing);
void smpi_leave_blocking(void);

/* Notes the non-blocking collective that the request in `variable` stands for. */
void smpi_posted_collective(smpi_word variable, struct smpi_team awaited);

/* Whether the program's own code may run inside `MPI_Finalize`. */
extern int smpi_has_finalizer;
/* The thread that has last entered a blocking call, if there is a watchdog. */
extern int smpi_blocked_thread;

/* Writes what the blocked call waits for into the channels and teams. Needs the lock. */
void smpi_record_awaited(void);

/* watchdog.c */

extern int smpi_has_watchdog;
/* For the rank whose record is the file `path` in `folder`. */
void smpi_start_watchdog(const char *folder, const char *path);

#pragma GCC visibility pop
#endif
