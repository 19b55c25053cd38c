/* Keeps in the header the call in which a rank may wait for others. What a wait's requests stand for is written only
 * once it has lasted a while. */
#include "blocked.h"

#include <unistd.h>

enum { REMEMBERED_COLLECTIVES = 64 };

int smpi_has_finalizer, smpi_blocked_thread;

/* The requests of the wait. They last at least until its thread has taken the lock again. */
static smpi_word requests;
static size_t request_count;

/* The latest non-blocking collectives, by the age of their requests. */
static struct posted {
    uint64_t serial;
    struct smpi_team team;
} posted[REMEMBERED_COLLECTIVES];

/* The record's entries for teams, by their position from 1. They are used again for each blocked call. */
static struct smpi_map team_entries;
static size_t teams_written;

static enum smpi_needs needs_of(const struct smpi_call *call, int is_known)
{
    if (call->function->effect == SMPI_EFFECT_FINALIZE)
        return smpi_has_finalizer ? SMPI_NEEDS_UNKNOWN : SMPI_NEEDS_NOTHING;
    if (!is_known)
        return SMPI_NEEDS_UNKNOWN;
    return smpi_has(call, SMPI_MEANING_INDEX) || smpi_has(call, SMPI_MEANING_OUTCOUNT) ? SMPI_NEEDS_ANY : SMPI_NEEDS_ALL;
}

void smpi_enter_blocking(struct smpi_call *call, uint32_t name, struct smpi_team awaited, const struct smpi_data *data, size_t count,
                         const struct smpi_completing *completing)
{
    static SMPI_THREAD_LOCAL int thread;
    struct smpi_blocked *blocked = &smpi_header->blocked;
    int is_known = smpi_describe_half(call, SMPI_MEANING_DEST, &blocked->send);
    is_known &= smpi_describe_half(call, smpi_has(call, SMPI_MEANING_PROBED) ? SMPI_MEANING_PROBED : SMPI_MEANING_SOURCE, &blocked->receive);
    for (size_t index = 0; index < count && (blocked->send.is_there || blocked->receive.is_there); index++) {
        if (data[index].is_written)
            blocked->receive.bytes = smpi_payload_of(&data[index]).bytes;
        if (!data[index].is_written || count == 1)
            blocked->send.bytes = smpi_payload_of(&data[index]).bytes;
    }
    blocked->needs = needs_of(call, is_known);
    blocked->stack = call->has_site ? call->site.stack : 0;
    blocked->team = awaited;
    if (smpi_has_watchdog) {
        smpi_lock();
        smpi_blocked_thread = thread ? thread : (thread = gettid());
        requests = completing->before;
        request_count = completing->count;
        smpi_unlock();
    }
    __atomic_store_n(&blocked->turn, blocked->turn + 1, __ATOMIC_RELAXED);
    __atomic_store_n(&blocked->call, name, __ATOMIC_RELEASE);
}

void smpi_leave_blocking(void)
{
    __atomic_store_n(&smpi_header->blocked.call, 0, __ATOMIC_RELAXED);
}

SMPI_SELDOM void smpi_posted_collective(smpi_word variable, struct smpi_team awaited)
{
    smpi_lock();
    const struct smpi_holder *holder = smpi_holder_of(smpi_key_of(SMPI_KIND_REQUEST, smpi_handle_at(SMPI_KIND_REQUEST, variable, 0)));
    if (holder)
        posted[holder->serial % REMEMBERED_COLLECTIVES] = (struct posted){holder->serial, awaited};
    smpi_unlock();
}

static void write_team(struct smpi_team team)
{
    struct smpi_slot *slot = smpi_map_add(&team_entries, ++teams_written << 8);
    if (slot && slot->pointer)
        *(struct smpi_team *)slot->pointer = team;
    else if (slot)
        slot->pointer = smpi_record_append(SMPI_SORT_TEAM, &team, sizeof team, NULL, 0);
}

static void write_awaited(const struct smpi_holder *holder)
{
    const struct posted *collective = holder ? &posted[holder->serial % REMEMBERED_COLLECTIVES] : NULL;
    struct smpi_channel *channel = holder && !holder->transfer.is_cancelled ? smpi_active_channel(&holder->transfer) : NULL;
    if (channel) {
        channel->not_awaited -= channel->not_awaited > 0;
        channel->awaited++;
        channel->awaited_tag = (uint32_t)holder->transfer.tag;
    } else if (collective && collective->serial == holder->serial && collective->team.id) {
        /* The rank may have come further since, which its other entry tells. */
        write_team((struct smpi_team){collective->team.id, collective->team.members, UINT64_MAX, collective->team.awaited});
    } else if (!holder || !holder->transfer.way || holder->transfer.is_active) {
        smpi_header->blocked.has_unknown_request = 1;
    }
}

void smpi_record_awaited(void)
{
    smpi_header->blocked.has_unknown_request = teams_written = 0;
    SMPI_EACH_SLOT(slot, &team_entries) {
        if (slot->pointer)
            ((struct smpi_team *)slot->pointer)->id = 0;
    }
    smpi_each_team(write_team);
    SMPI_EACH_SLOT(slot, &smpi_channels) {
        struct smpi_channel *channel = slot->pointer;
        if (channel)
            channel->awaited = channel->not_awaited = 0;
    }
    SMPI_EACH_SLOT(slot, &smpi_holders) {
        for (const struct smpi_holder *holder = slot->pointer; holder; holder = holder->older) {
            struct smpi_channel *channel = smpi_active_channel(&holder->transfer);
            if (channel)
                channel->not_awaited += holder->count;
        }
    }
    for (size_t index = 0; index < request_count; index++) {
        smpi_word request = smpi_handle_at(SMPI_KIND_REQUEST, requests, index);
        if (request != smpi_abi.request_null)
            write_awaited(smpi_holder_of(smpi_key_of(SMPI_KIND_REQUEST, request)));
    }
}
