/* The live handles of a watched rank, and who created each.
 *
 * A handle's value is not an identity: an MPI reuses it at once, and gives the same one to several
 * callers. So a value has a list of holders, one for each creating stack. */
#define _GNU_SOURCE
#include "shim.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HOLDERS_AT_ONCE = 256, REMEMBERED_FREES = 4096, MOST_STAND_INS = 1024 };

struct holder {
    struct holder *older;
    struct smpi_tally *tally;
    uint64_t count, bytes, serial;
    uintptr_t latest_variable, lowest_variable, highest_variable;
};

static struct smpi_map holders;
static struct holder *spare_holders;
static uint64_t creations;
static int stand_ins;

/* The latest handles to lose their last holder, by hash. Read without the lock. */
static struct {
    uint64_t key, creating_stack;
} frees[REMEMBERED_FREES];

static uint64_t key_of(enum smpi_kind kind, uint64_t handle)
{
    return smpi_mix((uint64_t)kind << 56, handle) | (uint64_t)1 << 63;
}

static int is_null_or_predefined(enum smpi_kind kind, uint64_t handle)
{
    switch (kind) {
    case SMPI_REQUEST:
        return handle == WORD(MPI_REQUEST_NULL);
    case SMPI_DATATYPE:
        return handle == WORD(MPI_DATATYPE_NULL);
    case SMPI_COMM:
        return handle == WORD(MPI_COMM_NULL);
    case SMPI_GROUP:
        return handle == WORD(MPI_GROUP_NULL) || handle == WORD(MPI_GROUP_EMPTY);
    case SMPI_INFO:
        return handle == WORD(MPI_INFO_NULL);
    case SMPI_MESSAGE:
        return handle == WORD(MPI_MESSAGE_NULL) || handle == WORD(MPI_MESSAGE_NO_PROC);
    case SMPI_ERRHANDLER:
#ifdef MPI_ERRORS_ABORT
        if (handle == WORD(MPI_ERRORS_ABORT))
            return 1;
#endif
        return handle == WORD(MPI_ERRHANDLER_NULL) || handle == WORD(MPI_ERRORS_ARE_FATAL) ||
               handle == WORD(MPI_ERRORS_RETURN);
    case SMPI_MEMORY:
        return !handle;
    default:
        return 0;
    }
}

static struct holder *new_holder(void)
{
    if (!spare_holders) {
        struct holder *block =
            mmap(NULL, HOLDERS_AT_ONCE * sizeof *block, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED) {
            smpi_header->lost = ENOMEM;
            return NULL;
        }
        for (int index = 1; index < HOLDERS_AT_ONCE; index++)
            block[index - 1].older = &block[index];
        spare_holders = block;
    }
    struct holder *holder = spare_holders;
    spare_holders = holder->older;
    return holder;
}

static void forget_free(uint64_t key)
{
    if (frees[key % REMEMBERED_FREES].key == key)
        __atomic_store_n(&frees[key % REMEMBERED_FREES].key, 0, __ATOMIC_RELAXED);
}

static void hold(uint64_t key, struct smpi_tally *tally, uintptr_t variable, uint64_t bytes)
{
    struct smpi_slot *slot = smpi_map_add(&holders, key);
    if (!slot)
        return;
    struct holder *newest = slot->pointer, **link = &newest;
    while (*link && (*link)->tally != tally)
        link = &(*link)->older;
    struct holder *holder = *link;
    if (holder)
        *link = holder->older;
    else if ((holder = new_holder()))
        *holder = (struct holder){.tally = tally, .bytes = bytes, .serial = creations, .lowest_variable = variable};
    else
        return;
    holder->count++;
    holder->latest_variable = variable;
    if (variable < holder->lowest_variable)
        holder->lowest_variable = variable;
    if (variable > holder->highest_variable)
        holder->highest_variable = variable;
    holder->older = newest;
    slot->pointer = holder;
    __atomic_store_n(&creations, creations + 1, __ATOMIC_RELAXED);
    forget_free(key);
    smpi_tally_add(tally, 1, bytes);
}

/* How sure it is that `variable` is where this holder's handle was put. */
static int likeness(const struct holder *holder, uintptr_t variable)
{
    if (variable == holder->latest_variable)
        return 2;
    return holder->lowest_variable <= variable && variable <= holder->highest_variable;
}

/* Takes one reference from the likeliest holder among those that were there before creation `serial`. */
static struct smpi_freed let_go(uint64_t key, uintptr_t variable, uint64_t serial)
{
    struct smpi_freed freed = {.key = key};
    struct smpi_slot *slot = smpi_map_find(&holders, key);
    struct holder *newest = slot ? slot->pointer : NULL, **best = NULL;
    for (struct holder **link = &newest; *link; link = &(*link)->older)
        if ((*link)->serial < serial && (!best || likeness(*link, variable) > likeness(*best, variable)))
            best = link;
    if (!best)
        return freed;
    struct holder *holder = *best;
    if (!likeness(holder, variable))
        for (struct holder *other = newest; other; other = other->older)
            if (other != holder && other->serial < serial)
                other->tally->related_stack = holder->tally->stack;
    freed.tally = holder->tally;
    freed.bytes = holder->bytes;
    smpi_tally_add(holder->tally, -1, -holder->bytes);
    if (--holder->count == 0) {
        *best = holder->older;
        holder->older = spare_holders;
        spare_holders = holder;
    }
    if (!(slot->pointer = newest))
        smpi_map_remove(&holders, slot);
    return freed;
}

void smpi_created(enum smpi_kind kind, const char *call, uint64_t handle, const void *variable, uint64_t bytes)
{
    if (!smpi_recording || is_null_or_predefined(kind, handle))
        return;
    uint32_t stack = smpi_stack_here();
    smpi_lock();
    hold(key_of(kind, handle), smpi_tally_of(SMPI_HANDLES, kind, call, stack), (uintptr_t)variable, bytes);
    smpi_unlock();
}

static int give_status(void *saved, MPI_Status *status)
{
    *status = *(MPI_Status *)saved;
    status->MPI_ERROR = MPI_SUCCESS;
    return MPI_SUCCESS;
}

static int free_status(void *saved)
{
    __atomic_sub_fetch(&stand_ins, 1, __ATOMIC_RELAXED);
    free(saved);
    return MPI_SUCCESS;
}

static int ignore_cancel(void *saved, int is_complete)
{
    (void)saved, (void)is_complete;
    return MPI_SUCCESS;
}

/* Transfers that finish at once all get one shared request. A finished generalized request with the
 * same status does as well, and has a value of its own. Their number is bounded, since unlike the
 * shared one they use up the MPI's own tables if the program leaks them. */
static void replace_by_stand_in(MPI_Request *request)
{
    MPI_Status *saved = calloc(1, sizeof *saved);
    MPI_Request stand_in;
    int is_complete = 0;
    if (saved)
        REAL(PMPI_Request_get_status, "PMPI_Request_get_status")(*request, &is_complete, saved);
    if (!is_complete || REAL(PMPI_Grequest_start, "PMPI_Grequest_start")(give_status, free_status, ignore_cancel, saved, &stand_in)) {
        free(saved);
        return;
    }
    __atomic_add_fetch(&stand_ins, 1, __ATOMIC_RELAXED);
    REAL(PMPI_Wait, "PMPI_Wait")(request, saved);
    REAL(PMPI_Grequest_complete, "PMPI_Grequest_complete")(stand_in);
    *request = stand_in;
}

void smpi_created_request(const char *call, MPI_Request *request)
{
    if (!smpi_recording || *request == MPI_REQUEST_NULL)
        return;
    uint32_t stack = smpi_stack_here();
    smpi_lock();
    struct smpi_tally *tally = smpi_tally_of(SMPI_HANDLES, SMPI_REQUEST, call, stack);
    struct smpi_slot *slot = smpi_map_find(&holders, key_of(SMPI_REQUEST, WORD(*request)));
    struct holder *other = slot ? slot->pointer : NULL;
    if (other && (other->tally != tally || other->older) && !smpi_inside &&
        __atomic_load_n(&stand_ins, __ATOMIC_RELAXED) < MOST_STAND_INS) {
        smpi_unlock();
        smpi_inside++;
        replace_by_stand_in(request);
        smpi_inside--;
        smpi_lock();
    }
    hold(key_of(SMPI_REQUEST, WORD(*request)), tally, (uintptr_t)request, 0);
    smpi_unlock();
}

/* Returns the combiner. */
static int envelope_of(MPI_Datatype type, size_t *datatypes)
{
    int combiner = MPI_COMBINER_NAMED;
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, large_counts, types = 0;
    REAL(PMPI_Type_get_envelope_c, "PMPI_Type_get_envelope_c")(type, &integers, &addresses, &large_counts, &types, &combiner);
#else
    int integers, addresses, types = 0;
    REAL(PMPI_Type_get_envelope, "PMPI_Type_get_envelope")(type, &integers, &addresses, &types, &combiner);
#endif
    *datatypes = types;
    return combiner;
}

size_t smpi_datatypes_in(MPI_Datatype type)
{
    size_t datatypes;
    envelope_of(type, &datatypes);
    return datatypes;
}

void smpi_created_unless_named(const char *call, const MPI_Datatype *type)
{
    size_t datatypes;
    int combiner = envelope_of(*type, &datatypes);
    if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_INTEGER && combiner != MPI_COMBINER_F90_REAL &&
        combiner != MPI_COMBINER_F90_COMPLEX)
        smpi_created(SMPI_DATATYPE, call, WORD(*type), type, 0);
}

/* Calls outside the standard create some kinds unseen, and a keyval may be used after its free. */
static int is_checked_for_misuse(enum smpi_kind kind)
{
    return kind == SMPI_DATATYPE || kind == SMPI_COMM || kind == SMPI_GROUP || kind == SMPI_OP || kind == SMPI_WIN ||
           kind == SMPI_INFO || kind == SMPI_FILE;
}

/* A callback is rightly given handles that the program has freed, so only outer calls are checked. */
static void check_not_freed(enum smpi_counted misuse, enum smpi_kind kind, const char *call, uint64_t key)
{
    if (__atomic_load_n(&frees[key % REMEMBERED_FREES].key, __ATOMIC_RELAXED) != key || smpi_inside || !smpi_recording)
        return;
    uint32_t stack = smpi_stack_here();
    smpi_lock();
    struct smpi_tally *tally = smpi_tally_of(misuse, kind, call, stack);
    tally->related_stack = frees[key % REMEMBERED_FREES].creating_stack;
    tally->live++;
    smpi_unlock();
}

void smpi_using(enum smpi_kind kind, const char *call, uint64_t handle)
{
    check_not_freed(SMPI_USES_AFTER_FREE, kind, call, key_of(kind, handle));
}

void smpi_lent(enum smpi_kind kind, uint64_t handle)
{
    forget_free(key_of(kind, handle));
}

struct smpi_freed smpi_freeing(enum smpi_kind kind, const char *call, uint64_t handle, const void *variable)
{
    uint64_t key = key_of(kind, handle);
    if (!smpi_recording)
        return (struct smpi_freed){0};
    check_not_freed(SMPI_DOUBLE_FREES, kind, call, key);
    smpi_lock();
    struct smpi_freed freed = let_go(key, (uintptr_t)variable, UINT64_MAX);
    if (freed.tally && is_checked_for_misuse(kind) && !smpi_map_find(&holders, key)) {
        frees[key % REMEMBERED_FREES].creating_stack = freed.tally->stack;
        __atomic_store_n(&frees[key % REMEMBERED_FREES].key, key, __ATOMIC_RELAXED);
    }
    smpi_unlock();
    return freed;
}

void smpi_free_failed(struct smpi_freed freed, const void *variable)
{
    if (!freed.tally)
        return;
    smpi_lock();
    hold(freed.key, freed.tally, (uintptr_t)variable, freed.bytes);
    smpi_unlock();
}

void smpi_before_completing(struct smpi_completing *completing, const MPI_Request *requests, int count)
{
    size_t bytes = (requests && count > 0 ? count : 0) * sizeof *requests;
    completing->count = bytes / sizeof *requests;
    completing->serial = __atomic_load_n(&creations, __ATOMIC_RELAXED);
    smpi_inside++;
    completing->before = bytes <= sizeof completing->few ? completing->few : malloc(bytes);
    smpi_inside--;
    if (completing->before) {
        memcpy(completing->before, requests, bytes);
    } else {
        smpi_header->lost = ENOMEM;
        completing->count = 0;
    }
}

void smpi_after_completing(struct smpi_completing *completing, const MPI_Request *requests)
{
    int is_locked = 0;
    for (int index = 0; smpi_recording && index < completing->count; index++) {
        if (requests[index] != MPI_REQUEST_NULL || completing->before[index] == MPI_REQUEST_NULL)
            continue;
        if (!is_locked++)
            smpi_lock();
        let_go(key_of(SMPI_REQUEST, WORD(completing->before[index])), (uintptr_t)&requests[index], completing->serial);
    }
    if (is_locked)
        smpi_unlock();
    if (completing->before != completing->few)
        free(completing->before);
}
