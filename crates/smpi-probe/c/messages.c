/* Counts a rank's sends and receives by peer and tag, so that the judge can compare the two ends.
 *
 * A receive is counted when it is posted. One with a wildcard stays open until its status tells what it took. */
#include "facts.h"
#include "handles.h"

enum { REMEMBERED_ANSWERS = 1024, NO_PEER = -2 };

struct smpi_map smpi_channels;
/* For each peer, the messages to it and from it so far, less those that were cancelled. */
static struct smpi_map traffic;
static uint64_t sends;

static struct answer {
    uint64_t key;
    int value;
} answers[REMEMBERED_ANSWERS];

/* The age of a live handle tells it from the next one with its value. */
static uint64_t serial_of(smpi_word handle)
{
    const struct smpi_holder *holder = smpi_holder_of(smpi_key_of(SMPI_KIND_COMM, handle));
    return holder ? holder->serial + 1 : 0;
}

static int has_threads_as_ranks(smpi_word comm)
{
    int flag = 0;
    if (smpi_optional("PMPIX_Comm_test_threadcomm"))
        smpi_call_mpi(smpi_optional("PMPIX_Comm_test_threadcomm"), (const smpi_word[SMPI_MOST_ARGUMENTS]){comm, (smpi_word)&flag});
    return flag;
}

SMPI_SELDOM static int translate(smpi_word comm, int rank)
{
    int answer = SMPI_UNDEFINED, is_inter = 0;
    smpi_word group = 0;
    smpi_word world = has_threads_as_ranks(comm) ? 0 : smpi_world_group();
    if (!world)
        return answer;
    SMPI_ASK(Comm_test_inter, comm, (smpi_word)&is_inter);
    if (is_inter)
        SMPI_ASK(Comm_remote_group, comm, (smpi_word)&group);
    else
        SMPI_ASK(Comm_group, comm, (smpi_word)&group);
    SMPI_ASK(Group_translate_ranks, group, 1, (smpi_word)&rank, world, (smpi_word)&answer);
    SMPI_ASK(Group_free, (smpi_word)&world);
    SMPI_ASK(Group_free, (smpi_word)&group);
    return answer;
}

/* `SMPI_UNDEFINED` if the handle has been freed since it had `serial`, and was not asked before. */
static int translate_once(smpi_word handle, uint64_t serial, int rank)
{
    uint64_t key = smpi_mix(smpi_mix(smpi_mix(0, handle), serial), (uint32_t)rank) | 1;
    struct answer *slot = &answers[key / 2 % REMEMBERED_ANSWERS];
    smpi_lock();
    struct answer known = *slot;
    int is_live = serial_of(handle) == serial;
    smpi_unlock();
    if (known.key == key || !is_live)
        return known.key == key ? known.value : SMPI_UNDEFINED;
    known = (struct answer){key, translate(handle, rank)};
    smpi_lock();
    *slot = known;
    smpi_unlock();
    return known.value;
}

static int world_rank_of(smpi_word comm, uint64_t serial, int rank)
{
    int world_rank = comm == smpi_abi.world || rank < 0 ? rank : translate_once(comm, serial, rank);
    return world_rank >= 0 && (uint64_t)world_rank < smpi_header->size ? world_rank : NO_PEER;
}

static struct smpi_transfer transfer_with(struct smpi_call *call, enum smpi_meaning peer)
{
    struct smpi_transfer transfer = {0};
    int way = peer == SMPI_MEANING_DEST ? SMPI_SENDS : SMPI_RECEIVES;
    if (!smpi_has(call, peer) || smpi_int(call, peer) == smpi_abi.proc_null || smpi_site_of(call).is_mpis_work)
        return transfer;
    int rank = smpi_int(call, peer), tag = smpi_int(call, way == SMPI_SENDS ? SMPI_MEANING_SEND_TAG : SMPI_MEANING_RECEIVE_TAG);
    transfer.comm = smpi_handle_in(SMPI_KIND_COMM, *smpi_argument(call, SMPI_MEANING_COMM));
    if (transfer.comm != smpi_abi.world) {
        smpi_lock();
        const struct smpi_live_team *team = smpi_team_at(SMPI_KIND_COMM, transfer.comm);
        transfer.comm_class = team ? SMPI_UNNAMED_COMMS + 1 + team->id % SMPI_COMM_CLASSES : SMPI_UNNAMED_COMMS;
        transfer.comm_serial = serial_of(transfer.comm);
        smpi_unlock();
    }
    transfer.peer = rank == smpi_abi.any_source ? SMPI_ANY : world_rank_of(transfer.comm, transfer.comm_serial, rank);
    transfer.tag = tag == smpi_abi.any_tag ? SMPI_ANY : tag;
    transfer.way = transfer.peer == NO_PEER ? SMPI_NO_TRANSFER : way;
    transfer.stack = call->site.stack;
    transfer.call = call->name;
    return transfer;
}

struct smpi_transfer smpi_transfer_of(struct smpi_call *call, int way)
{
    return transfer_with(call, way == SMPI_SENDS ? SMPI_MEANING_DEST : SMPI_MEANING_SOURCE);
}

int smpi_describe_half(struct smpi_call *call, enum smpi_meaning peer, struct smpi_half *half)
{
    half->is_there = 0;
    if (!smpi_has(call, peer) || smpi_int(call, peer) == smpi_abi.proc_null)
        return 1;
    /* The MPI has not checked the arguments yet, and must not be asked about wrong ones. */
    const struct smpi_live_team *team = smpi_team_of(call);
    if (!team || (smpi_int(call, peer) != smpi_abi.any_source && (unsigned)smpi_int(call, peer) >= (unsigned)team->size))
        return 0;
    struct smpi_transfer transfer = transfer_with(call, peer);
    *half = (struct smpi_half){transfer.way != SMPI_NO_TRANSFER, (uint32_t)transfer.peer, (uint32_t)transfer.tag, transfer.comm_class, 0};
    return half->is_there;
}

SMPI_SELDOM static struct smpi_channel *new_channel(uint64_t key, enum smpi_way way, uint32_t tag_class, struct smpi_transfer transfer)
{
    if (smpi_channels.count == SMPI_MOST_CHANNELS) {
        smpi_header->unchecked |= 1 << SMPI_UNCHECKED_CHANNELS;
        return NULL;
    }
    struct smpi_channel model = {.way = way, .peer = (uint32_t)transfer.peer, .tag_class = tag_class, .stack = transfer.stack};
    model.comm_class = (uint32_t)transfer.comm_class;
    model.largest.signature = transfer.payload.signature;
    model.call = transfer.call ? smpi_record_text(transfer.call) : 0;
    struct smpi_slot *slot = smpi_map_add(&smpi_channels, key);
    return slot ? slot->pointer = smpi_record_append(SMPI_SORT_CHANNEL, &model, sizeof model, NULL, 0) : NULL;
}

static struct smpi_channel *channel_of(enum smpi_way way, const struct smpi_transfer *transfer)
{
    uint32_t tag_class = transfer->tag == SMPI_ANY ? (uint32_t)SMPI_ANY : (uint32_t)transfer->tag % SMPI_TAG_CLASSES;
    uint64_t envelope = (uint64_t)transfer->peer << 32 | (uint8_t)tag_class << 16 | (uint8_t)transfer->comm_class << 8 | way;
    uint64_t key = smpi_mix(smpi_mix(transfer->payload.signature << 32, transfer->stack), envelope) | 1;
    const struct smpi_slot *slot = smpi_map_find(&smpi_channels, key);
    return slot ? slot->pointer : new_channel(key, way, tag_class, *transfer);
}

static void count(enum smpi_way way, const struct smpi_transfer *transfer, int change)
{
    struct smpi_channel *channel = channel_of(way, transfer);
    if (!channel)
        return;
    struct smpi_slot *with_peer = way == SMPI_WAY_SENT || way == SMPI_WAY_RECEIVED ? smpi_map_add(&traffic, (uint64_t)transfer->peer << 8 | 1) : NULL;
    if (with_peer) {
        smpi_level_hold(&channel->by_synchronizations, smpi_header->synchronizations, 0);
        smpi_level_hold(&channel->by_replies, with_peer->words[way == SMPI_WAY_SENT], 0);
        with_peer->words[way != SMPI_WAY_SENT] += change;
    }
    channel->by_replies.value = channel->by_synchronizations.value += change;
    channel->bytes += change * transfer->payload.bytes;
    if (transfer->payload.bytes > channel->largest.bytes)
        channel->largest.bytes = transfer->payload.bytes;
    channel->latest_tag = (uint32_t)transfer->tag;
    channel->latest_send = ++sends;
}

static int has_wildcard(const struct smpi_transfer *transfer)
{
    return transfer->way == SMPI_RECEIVES && (transfer->peer == SMPI_ANY || transfer->tag == SMPI_ANY);
}

static enum smpi_way way_when_posted(const struct smpi_transfer *transfer)
{
    return transfer->way == SMPI_SENDS ? SMPI_WAY_SENT : has_wildcard(transfer) ? SMPI_WAY_OPEN : SMPI_WAY_RECEIVED;
}

struct smpi_channel *smpi_active_channel(const struct smpi_transfer *transfer)
{
    return transfer->is_active ? channel_of(way_when_posted(transfer), transfer) : NULL;
}

void smpi_transfer_started(struct smpi_transfer *transfer)
{
    if (!transfer->way)
        return;
    transfer->is_active = 1;
    transfer->is_cancelled = 0;
    count(way_when_posted(transfer), transfer, 1);
}

/* After a cancel with no wait, nobody knows whether the message went, so neither end may be blamed. */
SMPI_SELDOM static void abandon(struct smpi_transfer transfer)
{
    count(way_when_posted(&transfer), &transfer, -1);
    if (transfer.way == SMPI_RECEIVES)
        count(transfer.is_cancelled ? SMPI_WAY_OPEN : SMPI_WAY_ABANDONED, &transfer, 1);
}

void smpi_transfer_abandoned(const struct smpi_transfer *transfer)
{
    if (transfer->is_active && (transfer->way == SMPI_RECEIVES || transfer->is_cancelled))
        abandon(*transfer);
}

int smpi_needs_status(const struct smpi_transfer *transfer)
{
    return transfer->is_active && (transfer->is_cancelled || has_wildcard(transfer));
}

SMPI_SELDOM static int read_status(struct smpi_transfer posted, const int *status)
{
    int is_cancelled = 0;
    struct smpi_transfer matched = posted;
    if (posted.is_cancelled)
        SMPI_ASK(Test_cancelled, (smpi_word)status, (smpi_word)&is_cancelled);
    if (!is_cancelled && posted.peer == SMPI_ANY)
        matched.peer = world_rank_of(posted.comm, posted.comm_serial, status[smpi_abi.source_word]);
    matched.tag = status[smpi_abi.tag_word];
    if (!is_cancelled && (!has_wildcard(&posted) || matched.peer == NO_PEER))
        return posted.peer;
    smpi_lock();
    count(way_when_posted(&posted), &posted, -1);
    if (!is_cancelled)
        count(SMPI_WAY_RECEIVED, &matched, 1);
    smpi_unlock();
    return matched.peer;
}

int smpi_transfer_completed(const struct smpi_transfer *transfer, const int *status)
{
    return status && smpi_needs_status(transfer) ? read_status(*transfer, status) : transfer->peer;
}

void smpi_note_synchronization(struct smpi_call *call)
{
    const struct smpi_live_team *team = smpi_team_of(call);
    int size = team ? team->size : 0;
    if (!team)
        SMPI_ASK(Comm_size, *smpi_argument(call, SMPI_MEANING_COMM), (smpi_word)&size);
    if ((uint64_t)size == smpi_header->size)
        __atomic_add_fetch(&smpi_header->synchronizations, 1, __ATOMIC_RELAXED);
}
