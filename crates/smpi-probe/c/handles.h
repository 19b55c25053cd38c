/* The live handles of a rank, what is attached to them, and the messages of its requests. */
#ifndef SMPI_HANDLES_H
#define SMPI_HANDLES_H

#include "calls.h"

#pragma GCC visibility push(hidden)

/* One half of a point-to-point call. */
struct smpi_transfer {
    enum { SMPI_NO_TRANSFER, SMPI_SENDS, SMPI_RECEIVES } way;
    int peer, tag; /* a world rank and a tag, or `SMPI_ANY` */
    uint32_t stack;
    const char *call;
    struct smpi_payload payload;
    int comm_class;
    smpi_word comm; /* with its age, to translate the source of a wildcard receive */
    uint64_t comm_serial;
    uint8_t is_active, is_cancelled;
};

/* A handle's value is not an identity: an MPI reuses it at once, and gives the same one to several callers. So a value
 * has a list of holders, one for each creating stack. */
struct smpi_holder {
    struct smpi_holder *older;
    struct smpi_tally *tally;
    uint64_t key, count, bytes, serial;
    uint64_t latest_variable, lowest_variable, highest_variable; /* where the program put it, in disguise */
    struct smpi_transfer transfer;
    size_t node; /* during a scan */
};
extern struct smpi_map smpi_holders;

/* No two kinds share a value, apart from the two that are no objects of the MPI. */
static inline uint64_t smpi_key_of(enum smpi_kind kind, smpi_word handle)
{
    uint64_t salt = kind == SMPI_KIND_KEYVAL || kind == SMPI_KIND_MEMORY ? (uint64_t)kind << 56 : 0;
    return smpi_mix(salt, handle) | (uint64_t)1 << 63;
}

/* The newest holder. Needs the lock. */
static inline struct smpi_holder *smpi_holder_of(uint64_t key)
{
    struct smpi_slot *slot = smpi_map_find(&smpi_holders, key);
    return slot ? slot->pointer : NULL;
}

/* handles.c. `variable` is where the program keeps the handle, which tells equal handles apart. */

/* The tally for what `call` creates. Needs the lock, and the call's site. */
struct smpi_tally *smpi_tally_for(const struct smpi_call *call, enum smpi_counted counted, enum smpi_kind kind);
void smpi_created(struct smpi_call *call, enum smpi_kind kind, smpi_word handle, smpi_word variable, uint64_t bytes,
                  const struct smpi_transfer *transfer);
/* Takes one reference from the likeliest holder that is older than `serial`, if there is one. `copy`, unless it is NULL,
 * then gets that holder as it was. Needs the lock. */
void smpi_let_go(struct smpi_call *call, enum smpi_kind kind, smpi_word handle, smpi_word variable, uint64_t serial,
                 struct smpi_holder *copy);
/* Undoes that, after a free that failed. */
void smpi_take_back(struct smpi_holder freed, smpi_word variable);
/* Notes a use or a free that is about to happen, which is a misuse if the handle has been freed. */
void smpi_using(struct smpi_call *call, enum smpi_kind kind, smpi_word handle, enum smpi_counted misuse);
/* A function that the table lacks may have given out the value of any freed handle again. `name` must stay. */
void smpi_after_unknown_call(const char *name);
/* For a handle that the program is shown but need not free. */
void smpi_lent(enum smpi_kind kind, smpi_word handle);

/* attachments.c */

/* An attribute, a region of a window, memory that an object was made over, or a handle that ends with another. */
struct smpi_attachment {
    struct smpi_attachment *next;
    uint64_t name, value;     /* the value is in disguise */
    struct smpi_tally *tally; /* for a region */
    uint64_t bytes;
};
/* The list for each object, by the key of its handle. */
extern struct smpi_map smpi_attachments;

/* Does what the effect of a successful call asks for. `subject` is the key of the handle that it is about. */
void smpi_note_attachment(struct smpi_call *call, uint64_t subject);
/* Notes that a handle of the tool interface now ends with `whole`, or no longer does. */
void smpi_note_part(uint64_t whole, smpi_word part, int is_added);
/* Takes a freed object's list out of the table, and then either puts it back or ends it. These need the lock. */
struct smpi_attachment *smpi_take_attachments(uint64_t key);
void smpi_settle_attachments(uint64_t key, struct smpi_attachment *list, int is_freed);

/* sessions.c: MPI runs from `MPI_Init` or a first session, to `MPI_Finalize` or the end of the last session. */

/* For a call that starts or ends either, and any other. `session` is the one that the call makes or frees. */
void smpi_before_phase_change(const struct smpi_call *call);
void smpi_after_phase_change(const struct smpi_call *call, smpi_word session);
/* A new group of all ranks of the job, or 0. */
smpi_word smpi_world_group(void);

/* messages.c */

/* The send or receive of a call that has succeeded. There is none to `MPI_PROC_NULL`, or out of the job. */
struct smpi_transfer smpi_transfer_of(struct smpi_call *call, int way);
/* The same before the call, for the `peer` that it may have. Returns 0 if there is one that cannot be told. */
int smpi_describe_half(struct smpi_call *call, enum smpi_meaning peer, struct smpi_half *half);
/* These need the lock. */
extern struct smpi_map smpi_channels;
struct smpi_channel *smpi_active_channel(const struct smpi_transfer *transfer);
void smpi_transfer_started(struct smpi_transfer *transfer);
void smpi_transfer_abandoned(const struct smpi_transfer *transfer);
/* Whether only its status can tell which message a transfer had, if any. */
int smpi_needs_status(const struct smpi_transfer *transfer);
/* Returns the peer, which the status may have told. */
int smpi_transfer_completed(const struct smpi_transfer *transfer, const int *status);
/* Counts a collective that no rank of the job leaves before all have entered it. */
void smpi_note_synchronization(struct smpi_call *call);

/* requests.c */

enum { SMPI_FEW_STATUSES = 16 };

/* The requests that a wait or a test was given. */
struct smpi_completing {
    smpi_word requests, before, statuses;
    size_t count;
    uint64_t serial;
    void *allocated;
    struct smpi_status *few;
};
void smpi_before_completing(struct smpi_call *call, struct smpi_completing *completing, smpi_word requests, int count);
void smpi_after_completing(struct smpi_call *call, struct smpi_completing *completing, int has_failed);
void smpi_free_room(void *allocated);
void smpi_created_request(struct smpi_call *call, smpi_word variable, const struct smpi_transfer *transfer);
void smpi_started(smpi_word request);
void smpi_cancelling(smpi_word request);

#pragma GCC visibility pop
#endif
