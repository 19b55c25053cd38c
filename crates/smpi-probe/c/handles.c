/* The live handles of a rank, who created each, and those that it has lately freed. */
#include "handles.h"

#include <string.h>

enum { REMEMBERED_FREES = 4096 };
/* A handle of the simulator has its top bit set, and in these bits a number that is above those of predefined ones. */
enum { SIMULATED_NUMBER_BITS = 26, FIRST_SIMULATED_NUMBER = 16 };

struct smpi_map smpi_holders;
static struct smpi_pool spare_holders = {.item_bytes = sizeof(struct smpi_holder)};

/* The latest handles to lose their last holder, by hash. */
static struct freed {
    uint64_t key;
    uint32_t tally, stack;
    const char *call;
} frees[REMEMBERED_FREES];
static int has_frees;
/* The part in use, since a rank pays for each page that it touches. */
static size_t frees_mask = 127;

/* For each kind, the highest handle that the simulator has given out. */
static uint32_t highest_simulated[SMPI_KINDS];

struct smpi_tally *smpi_tally_for(const struct smpi_call *call, enum smpi_counted counted, enum smpi_kind kind)
{
    /* An MPI builds some of its calls from others. */
    if (call->site.is_mpis_work)
        return smpi_tally_of(SMPI_COUNTED_RUNTIMES_OBJECTS, kind, "", 0);
    return smpi_tally_of(counted, kind, call->name, call->site.stack);
}

static void forget_free(uint64_t key)
{
    if (frees[key & frees_mask].key == key)
        frees[key & frees_mask].key = 0;
}

/* Doubles the part in use, so that no entry is lost to a small table. */
SMPI_SELDOM static void widen_frees(void)
{
    size_t half = frees_mask + 1;
    frees_mask += half;
    for (struct freed *freed = frees; freed < frees + half; freed++) {
        if (freed->key & half) {
            freed[half] = *freed;
            freed->key = 0;
        }
    }
}

/* `model` has the key, tally, bytes, serial and transfer. */
static void hold(const struct smpi_holder *model, smpi_word variable)
{
    struct smpi_slot *slot = model->tally ? smpi_map_add(&smpi_holders, model->key) : NULL;
    if (!slot)
        return;
    struct smpi_holder *newest = slot->pointer, **link = &newest;
    while (*link && (*link)->tally != model->tally)
        link = &(*link)->older;
    struct smpi_holder *holder = *link;
    uint64_t place = smpi_disguise(variable);
    if (holder) {
        *link = holder->older;
    } else if ((holder = smpi_pool_take(&spare_holders))) {
        *holder = *model;
        holder->count = 0;
        holder->lowest_variable = holder->highest_variable = place;
    } else {
        return;
    }
    holder->count++;
    holder->latest_variable = place;
    if (place < holder->lowest_variable)
        holder->lowest_variable = place;
    if (place > holder->highest_variable)
        holder->highest_variable = place;
    holder->older = newest;
    slot->pointer = holder;
    forget_free(model->key);
    smpi_tally_add(model->tally, 1, model->bytes);
}

void smpi_created(struct smpi_call *call, enum smpi_kind kind, smpi_word handle, smpi_word variable, uint64_t bytes,
                  const struct smpi_transfer *transfer)
{
    if (smpi_is_null_or_predefined(kind, handle))
        return;
    smpi_site_of(call);
    smpi_lock();
    struct smpi_holder model = {.key = smpi_key_of(kind, handle), .bytes = bytes, .serial = smpi_serial++};
    model.tally = smpi_tally_for(call, SMPI_COUNTED_HANDLES, kind);
    if (transfer)
        model.transfer = *transfer;
    hold(&model, variable);
    if (smpi_abi.is_simulator && (uint32_t)handle > highest_simulated[kind])
        highest_simulated[kind] = handle;
    smpi_unlock();
}

/* How sure it is that `place` is where this holder's handle was put. */
static int likeness(const struct smpi_holder *holder, uint64_t place)
{
    if (place == holder->latest_variable)
        return 2;
    return holder->lowest_variable <= place && place <= holder->highest_variable;
}

/* A real MPI creates some kinds unseen, a keyval may be used after its free, and the tool interface returns an error. */
static int is_checked_for_misuse(enum smpi_kind kind)
{
    if (kind == SMPI_KIND_TOOL)
        return 0;
    if (kind == SMPI_KIND_REQUEST || kind == SMPI_KIND_ERRHANDLER || kind == SMPI_KIND_MESSAGE || kind == SMPI_KIND_KEYVAL ||
        kind == SMPI_KIND_MEMORY)
        return smpi_abi.is_simulator;
    return 1;
}

void smpi_let_go(struct smpi_call *call, enum smpi_kind kind, smpi_word handle, smpi_word variable, uint64_t serial,
                 struct smpi_holder *copy)
{
    uint64_t key = smpi_key_of(kind, handle), place = smpi_disguise(variable);
    struct smpi_slot *slot = smpi_map_find(&smpi_holders, key);
    struct smpi_holder *newest = slot ? slot->pointer : NULL, **best = NULL;
    for (struct smpi_holder **link = &newest; *link; link = &(*link)->older)
        if ((*link)->serial < serial && (!best || likeness(*link, place) > likeness(*best, place)))
            best = link;
    if (!best)
        return;
    struct smpi_holder *holder = *best;
    struct smpi_tally *tally = holder->tally;
    if (copy)
        *copy = *holder;
    if (newest->older && !likeness(holder, place))
        for (struct smpi_holder *other = newest; other; other = other->older)
            if (other != holder && other->serial < serial)
                other->tally->confused_with = holder->tally->stack;
    smpi_tally_add(tally, -1, -holder->bytes);
    if (--holder->count == 0) {
        *best = holder->older;
        smpi_pool_give(&spare_holders, holder);
    }
    if (!(slot->pointer = newest)) {
        smpi_map_remove(&smpi_holders, slot);
        if (smpi_checks_misuse && is_checked_for_misuse(kind)) {
            while (frees_mask < REMEMBERED_FREES - 1 && frees[key & frees_mask].key)
                widen_frees();
            frees[key & frees_mask] = (struct freed){key, smpi_number_of(tally), call->site.stack, call->name};
            has_frees = 1;
        }
    }
}

SMPI_SELDOM void smpi_take_back(struct smpi_holder freed, smpi_word variable)
{
    hold(&freed, variable);
}

/* Whether the simulator has given out `handle`, which is not live, however long ago. */
static int was_simulated(enum smpi_kind kind, smpi_word word)
{
    /* Those that Open MPI's interface predefines are addresses, with anything in their lower half. */
    uint32_t handle = smpi_abi.is_open_mpi && word >> 32 ? 0 : word;
    uint32_t first = (highest_simulated[kind] >> SIMULATED_NUMBER_BITS << SIMULATED_NUMBER_BITS) + FIRST_SIMULATED_NUMBER;
    return kind != SMPI_KIND_MEMORY && kind != SMPI_KIND_TOOL && handle >> 31 && first <= handle && handle <= highest_simulated[kind];
}

SMPI_SELDOM static void note_stale(struct smpi_call call, enum smpi_kind kind, uint64_t key, enum smpi_counted misuse)
{
    /* A callback is rightly given handles that the program has freed. */
    struct smpi_site site = smpi_site_of(&call);
    if (site.is_mpis_work || site.is_in_callback)
        return;
    smpi_lock();
    const struct freed *freed = &frees[key & frees_mask];
    struct smpi_tally *tally = smpi_tally_of(misuse, kind, call.name, site.stack);
    if (tally) {
        tally->objects.value++;
        if (freed->key == key) {
            tally->created = freed->tally;
            tally->partner = (struct smpi_partner){freed->stack, smpi_record_text(freed->call)};
        }
    }
    smpi_unlock();
}

void smpi_using(struct smpi_call *call, enum smpi_kind kind, smpi_word handle, enum smpi_counted misuse)
{
    uint64_t key = smpi_key_of(kind, handle);
    smpi_lock();
    struct smpi_holder *holder = smpi_holder_of(key);
    if (holder && misuse == SMPI_COUNTED_USES_AFTER_FREE)
        holder->tally->climb.last_use = smpi_header->steps;
    int is_stale = !holder && smpi_checks_misuse && (frees[key & frees_mask].key == key || was_simulated(kind, handle));
    smpi_unlock();
    if (is_stale && (kind != SMPI_KIND_KEYVAL || misuse != SMPI_COUNTED_USES_AFTER_FREE))
        note_stale(*call, kind, key, misuse);
}

void smpi_after_unknown_call(const char *name)
{
    smpi_lock();
    if (has_frees)
        memset(frees, 0, (frees_mask + 1) * sizeof *frees);
    has_frees = 0;
    struct smpi_tally *tally = smpi_tally_of(SMPI_COUNTED_UNKNOWN_CALLS, 0, name, 0);
    if (tally)
        tally->objects.value++;
    smpi_unlock();
}

void smpi_lent(enum smpi_kind kind, smpi_word handle)
{
    smpi_lock();
    forget_free(smpi_key_of(kind, handle));
    smpi_unlock();
}
