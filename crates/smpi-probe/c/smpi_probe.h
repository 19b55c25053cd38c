/* What the probe offers to the simulator's MPI library. The functions are null in a process without the probe. */
#ifndef SMPI_PROBE_H
#define SMPI_PROBE_H

#include <stdint.h>

#define SMPI_FROM_PROBE __attribute__((weak, visibility("default")))

/* Moves the record into a new file at `path`. `last_words` runs when a crash is about to end the process.
 * Returns 0, or an errno value. */
SMPI_FROM_PROBE int smpi_probe_attach(const char *path, void (*last_words)(int signal, void *address));

/* The number that the record has for the caller's stack. */
SMPI_FROM_PROBE uint32_t smpi_probe_stack(void);

#endif
