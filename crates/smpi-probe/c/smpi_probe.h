/* What the probe offers to the simulator's MPI library and to drivers. The functions are null in a process without the probe. */
#ifndef SMPI_PROBE_H
#define SMPI_PROBE_H

#include <stdint.h>

#define SMPI_FROM_PROBE __attribute__((weak, visibility("default")))

/* Moves the record into a new file at `path`. `last_words` runs when a crash is about to end the process.
 * Returns 0, or an errno value. */
SMPI_FROM_PROBE int smpi_probe_attach(const char *path, void (*last_words)(int signal, void *address));

enum smpi_interface { SMPI_MPICH, SMPI_OPEN_MPI, SMPI_STANDARD };

/* The binary interface that the program is linked to. It may change until the first call that takes a handle or starts MPI. */
SMPI_FROM_PROBE enum smpi_interface smpi_probe_interface(void);

/* The number that the record has for the caller's stack. */
SMPI_FROM_PROBE uint32_t smpi_probe_stack(void);

/* Between these two, what changes in a pending receive buffer is the program's doing, unless `writes` has moved.
 * That counts the starts and ends of the simulator's writes to this process. */
SMPI_FROM_PROBE void smpi_probe_seal(const uint32_t *writes);
SMPI_FROM_PROBE void smpi_probe_unseal(void);

/* Makes the probe a meter, before the first MPI call. Returns whether it sees the heap. */
SMPI_FROM_PROBE int smpi_probe_meter(void);
/* What any thread allocates from now on is charged to `call`, a string literal, or to nothing if that is empty.
 * `loop` is where the function that makes the call returns to, or NULL. */
SMPI_FROM_PROBE void smpi_probe_enter(const char *call, const void *loop);

/* A call with one stack inside the library, and what it has gained since it joined the list. */
struct smpi_probe_site {
    uint64_t key; /* the same in every process */
    const char *call;
    uint32_t stack, is_mapped;
    long objects, bytes;
};

/* Lists the sites that have allocated since they were last forgotten, always in the same order.
 * Returns how many, or -1 if the room or the record is too small. */
SMPI_FROM_PROBE long smpi_probe_sites(struct smpi_probe_site *sites, long room);
SMPI_FROM_PROBE void smpi_probe_forget_sites(void);
/* Writes the record, if it has new stacks. Returns 0, or an errno value. */
SMPI_FROM_PROBE int smpi_probe_save(const char *path);

#endif
