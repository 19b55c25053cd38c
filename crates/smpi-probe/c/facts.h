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
struct smpi_live_team {
    uint64_t id;      /* the same on all ranks that were made by one call */
    uint64_t members; /* a hash of their world ranks, or 0 until it is asked for */
    int rank, size;
    uint64_t children, collectives; /* of a window, its fences */
    uint64_t parents_members;
    int parents_size;
    uint64_t flushes;
    int is_fenced;
};

static inline struct smpi_team smpi_in_collective(const struct smpi_live_team *team, uint64_t awaited)
{
    return (struct smpi_team){team->id, team->members, team->collectives, awaited};
}

/* NULL for any other. `smpi_team_at` needs the lock, and the others must not hold it. */
struct smpi_live_team *smpi_team_at(enum smpi_kind kind, smpi_word handle);
/* With its members. */
struct smpi_live_team *smpi_whole_team(enum smpi_kind kind, smpi_word handle);
/* Visits those whose members are known. Needs the lock. */
void smpi_each_team(void (*visit)(struct smpi_team team));
/* That of the call's communicator, with its members, or of its window. */
struct smpi_live_team *smpi_team_of(const struct smpi_call *call);
/* `handle` may be null, since every rank of the parent has to count the call. */
void smpi_made_team(struct smpi_call *call, enum smpi_kind kind, smpi_word handle);
/* Needs the lock. */
void smpi_forget_team(enum smpi_kind kind, smpi_word handle);

/* buffers.c */

/* A buffer that a call reads or writes on this rank. With an array of counts, `count` is the least. */
struct smpi_data {
    smpi_word address, datatype;
    int64_t count;
    int64_t first, elements; /* a run of elements that the call is sure to touch: all, or the lowest of its blocks */
    int is_written;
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

/* collectives.c: before the call, which may never return. Returns where the rank is then, with no id if that is unknown. */
struct smpi_team smpi_note_collective(struct smpi_call *call, const struct smpi_data *data, size_t count);

/* accesses.c. None of it may hold the lock, unless it says so. */

/* Before a call that names a window or may signal to others. Returns the window's collective that it is, if any. */
struct smpi_team smpi_before_signal(struct smpi_call call);
/* After a call has succeeded. */
void smpi_made_window(struct smpi_call *call, smpi_word window);
void smpi_note_window_call(struct smpi_call *call, const struct smpi_data *origin);
/* The record's entry for `access`, now seen in `epoch`. NULL if its line has too many. Needs the lock. */
struct smpi_access *smpi_record_access(struct smpi_access access, const char *call, uint64_t epoch);

/* stretches.c. None of it may hold the lock, unless it says so. */

extern size_t smpi_followed_windows;
/* `base` is NULL for memory that other ranks may reach directly. */
void smpi_follow_window(const struct smpi_live_team *team, uintptr_t base, size_t bytes);
/* Before a call that this rank's other calls may be ordered by. `window` is the one that it names, if that is a team. */
void smpi_note_signal(struct smpi_call *call, const struct smpi_live_team *window, int frees_it);
/* On the simulator, before and after each call that it answers. */
void smpi_unseal_windows(void);
void smpi_seal_windows(void);
/* After a synchronisation. */
void smpi_open_stretches(void);
/* These need the lock. The first gives where `address` is in this rank's part of the window, or -1. */
int64_t smpi_offset_in_window(const struct smpi_live_team *team, uintptr_t address);
void smpi_follow_access(const struct smpi_live_team *team, struct smpi_access *access, int is_complete);

/* pending.c. A request or window is given by its key, and none of it may hold the lock. */

extern size_t smpi_pending_count;
/* The simulator's count of its writes to this process, which is odd during one. NULL on a real MPI. */
extern const uint32_t *smpi_foreign_writes;

/* That count now. A real MPI may be writing at any time, so there it is odd. */
static inline uint32_t smpi_writes_now(void)
{
    return smpi_foreign_writes ? __atomic_load_n(smpi_foreign_writes, __ATOMIC_SEQ_CST) : 1;
}

/* Whether only the program has written its memory since the count was `writes`. Ask after reading that memory. */
static inline int smpi_is_own_doing_since(uint32_t writes)
{
    return writes % 2 == 0 && writes == smpi_writes_now();
}
/* Checks the memory that a call is about to expose in a window. */
void smpi_check_exposed(struct smpi_call *call, uintptr_t base, size_t bytes);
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
