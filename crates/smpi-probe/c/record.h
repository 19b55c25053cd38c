/* What a rank records about itself. `layout.rs` defines the entries, and `layout.h` is made from it. */
#ifndef SMPI_RECORD_H
#define SMPI_RECORD_H

#include "base.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

extern struct smpi_header *smpi_header;

/* False in a process without an MPI, and in a child forked after MPI_Init, which must leave its parent's record alone. */
extern int smpi_recording;

/* False under `--ignore misuse`. */
extern int smpi_checks_misuse;

/* See meter.c. */
extern int smpi_is_meter;
struct smpi_tally *smpi_meter_tally(int is_mapped, uint32_t stack);
void smpi_meter_map(const void *pages, size_t bytes, const uintptr_t *caller);
void smpi_meter_unmap(const void *pages, size_t bytes);
/* The size of the mapping that starts there, or 0. */
size_t smpi_meter_mapped_bytes(const void *pages);

/* record.c */

void smpi_stop_after_signal(void);

/* For each way into the probe. A signal's handler may come that way, as by `exit`, while its thread has the lock. */
static inline int smpi_may_record(void)
{
    if (__builtin_expect(smpi_wants_lock, 0))
        smpi_stop_after_signal();
    return smpi_recording;
}

/* Starts a record in memory. Returns 0, or an errno value. */
int smpi_record_start(void);
/* Moves it into a new file. From then on every change is in the file at once, and no descriptor stays open. */
int smpi_record_open(const char *path);
int smpi_record_is_open(void);
/* Writes a copy to the start of `file`. Needs the lock. */
int smpi_record_write(int file);

/* Appends a copy of `head` and then of `tail`. Needs the lock. Returns NULL if the record is full. */
void *smpi_record_append(enum smpi_sort sort, const void *head, size_t head_bytes, const void *tail, size_t tail_bytes);
/* The number of an entry for a string literal. Needs the lock. */
uint32_t smpi_record_text(const char *literal);

/* Entries refer to each other by number, which is their offset in words. 0 is none. */
static inline uint32_t smpi_number_of(const void *entry)
{
    return entry ? (const uint64_t *)entry - (const uint64_t *)smpi_header : 0;
}

static inline void *smpi_entry_at(uint32_t number)
{
    return (uint64_t *)smpi_header + number;
}

/* tally.c. All of it needs the lock. */

/* Counts the creations of blocks and handles, so that each has an age. */
extern uint64_t smpi_serial;

/* `call` is a string literal. NULL if the record is full. */
struct smpi_tally *smpi_tally_of(enum smpi_counted counted, enum smpi_kind kind, const char *call, uint32_t stack);
void smpi_tally_add(struct smpi_tally *tally, int64_t objects, int64_t bytes);

/* Notes that `level` has had its value since it last changed, up to tick `now`. Its series drops `shift` low bits. */
void smpi_level_hold(struct smpi_level *level, uint64_t now, int shift);

/* Communication steps, which `docs/growth.md` defines. `peer` is 0 if the call has none. */
void smpi_step_start(void);
void smpi_step_post(uint32_t stack, uint64_t peer);
void smpi_step_complete(uint32_t stack, uint64_t peer);

#pragma GCC visibility pop
#endif
