/* What the probe knows of datatypes, communicators and windows, and so of the data that a call moves. */
#ifndef SMPI_FACTS_H
#define SMPI_FACTS_H

#include "calls.h"

#pragma GCC visibility push(hidden)

/* datatypes.c. None of it may hold the lock. */

struct smpi_type {
    uint32_t signature; /* the number of an entry, or 0 if it is unknown */
    int has_layout;
    int64_t size, extent, first, span; /* the data of one element lie in `span` bytes from `first` */
    uint64_t serial;
    smpi_word handle;
};

/* Most basic datatypes that have been used, and otherwise NULL. It takes no lock. */
const struct smpi_type *smpi_known_basic_type(smpi_word datatype);

/* NULL for a handle that may be invalid, about which the MPI must not be asked. Unless it is needed, the layout may be only a size. */
const struct smpi_type *smpi_type_of(smpi_word datatype, int needs_layout);
void smpi_made_type(struct smpi_call *call, smpi_word datatype);
/* Needs the lock. */
void smpi_forget_type(smpi_word datatype);

/* Equal on all ranks for one predefined operator, and for all of the program's own. 0 if it is unknown. */
uint64_t smpi_id_of_op(const struct smpi_call *call);

/* teams.c */

/* An intracommunicator that descends from the world by collective calls, or a window over one. */
struct smpi_team {
    uint64_t id;      /* the same on all ranks that were made by one call */
    uint64_t members; /* a hash of their world ranks, or 0 until it is asked for */
    int rank, size;
    uint64_t children, collectives;
    uint64_t parents_members;
    int parents_size;
    uint64_t fences, flushes;
    int is_fenced;
};

/* NULL for any other. `smpi_team_at` needs the lock, and the others must not hold it. */
struct smpi_team *smpi_team_at(enum smpi_kind kind, smpi_word handle);
/* That of the call's communicator, with its members, or of its window. */
struct smpi_team *smpi_team_of(const struct smpi_call *call);
/* `handle` may be null, since every rank of the parent has to count the call. */
void smpi_made_team(struct smpi_call *call, enum smpi_kind kind, smpi_word handle);
/* Needs the lock. */
void smpi_forget_team(enum smpi_kind kind, smpi_word handle);

/* buffers.c */

/* A buffer that a call reads or writes on this rank. With an array of counts, `count` is the least. */
struct smpi_data {
    smpi_word address, datatype;
    int64_t count;
    int blocks; /* how many ranks have `count` elements in it, at least */
    int is_written, is_whole;
    const struct smpi_type *type;
};

/* Fills `data` with those of the call's buffers that matter and are understood, and returns how many. */
size_t smpi_data_of(const struct smpi_call *call, struct smpi_data data[2]);

static inline struct smpi_payload smpi_payload_of(const struct smpi_data *data)
{
    return (struct smpi_payload){data->type->signature, data->count * data->type->size};
}

/* Whether `count` elements have no gap. */
static inline int smpi_is_dense(const struct smpi_type *type, int64_t count)
{
    return type->span == type->size && (count == 1 || type->extent == type->size);
}

/* collectives.c: before the call, which may never return. */
void smpi_note_collective(struct smpi_call *call, const struct smpi_data *data, size_t count);

/* accesses.c: after a call on a window has succeeded. */
void smpi_note_window_call(struct smpi_call *call, const struct smpi_data *origin);

/* pending.c. A request or window is given by its key, and none of it may hold the lock. */

extern size_t smpi_pending_count;
/* Checks the buffers of a call that has succeeded. They stay busy until its window, or the request in
 * `variable`, says otherwise. */
void smpi_note_buffers(struct smpi_call *call, const struct smpi_data *data, size_t count, smpi_word variable);
void smpi_restart_buffers(uint64_t request);
/* Ends the operations of a request or window. With the call that has shown them complete, reports what befell them. */
void smpi_release_buffers(uint64_t owner, struct smpi_call *completing);
/* The same for a request that is gone. */
void smpi_forget_buffers(uint64_t request);
void smpi_note_freed_memory(uintptr_t start, size_t bytes);

#pragma GCC visibility pop
#endif
