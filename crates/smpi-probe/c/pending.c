/* The buffers of pending operations: whether another operation meets them, or they change or are freed.
 *
 * What befalls one is reported when its operation is shown complete. An operation that never is has leaked, and that is
 * the cause. */
#include "facts.h"
#include "handles.h"
#include "heap.h"
#include "smpi_probe.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_PENDING = 256, MOST_MASKS = 256, MOST_MASK_BYTES = 32 << 20 };
/* A line's first sends are all compared, and later ones ever more seldom. */
enum { FIRST_SENDS = 64, EARLY_SENDS = 1024, EARLY_ONE_IN = 17, LATE_ONE_IN = 1021, COUNTED_LINES = 251 };
/* On the simulator a line's first receives are compared too, between any two of the next few calls that it answers. */
enum { FIRST_RECEIVES = 4, MOST_SEALS = 8 };
/* So much is read of each end and of the middle. */
enum { SAMPLE_BYTES = 1024 };
/* Nothing is loaded or mapped below this. */
enum { LOWEST_ADDRESS = 2 << 20 };

struct pending {
    uint64_t request, window;
    uintptr_t start, end; /* in disguise, and so the other way round */
    smpi_word address, variable; /* in disguise too; the second is where the request was put */
    smpi_word datatype;
    int64_t count;
    uint64_t type_serial, checksum;
    uint64_t remote; /* a hash of the target and displacement of a one-sided call, or 0 */
    const char *call, *other_call;
    uint32_t stack, other_stack;
    uint8_t is_written, is_dense, has_befallen, befallen;
    uint8_t seals_left, is_changed;
};

struct persistent {
    struct pending buffers[2];
    size_t count;
};

size_t smpi_pending_count;
static struct pending pendings[MOST_PENDING];
static struct smpi_store persistents = {.pool.item_bytes = sizeof(struct persistent)};
static struct smpi_map apart;
const uint32_t *smpi_foreign_writes;
static uint32_t writes_at_seal;
static int has_seals;

/* Needs the lock. */
SMPI_SELDOM static void report(enum smpi_counted what, const char *call, uint32_t stack, const char *other_call, uint32_t other_stack)
{
    struct smpi_tally *tally = smpi_tally_of(what, SMPI_KIND_MEMORY, call, stack);
    if (tally) {
        tally->objects.value++;
        tally->partner = (struct smpi_partner){other_stack, smpi_record_text(other_call)};
    }
}

/* 0 if it cannot be read. The kernel does the reading, since the buffer may be a device's or no longer mapped. */
SMPI_SELDOM static uint64_t checksum_of(const struct pending *pending)
{
    uint64_t words[3 * SAMPLE_BYTES / 8], sum = 0;
    size_t bytes = pending->start - pending->end, part = bytes <= sizeof words ? bytes : SAMPLE_BYTES, parts = part == bytes ? 1 : 3;
    char *start = (char *)smpi_disguise(pending->start);
    struct iovec to = {words, part * parts}, from[] = {{start, part}, {start + bytes / 2, part}, {start + bytes - part, part}};
    words[(to.iov_len - 1) / 8] = 0;
    ssize_t read = process_vm_readv(getpid(), &to, 1, from, parts, 0);
    if (read < 0 && (errno == EPERM || errno == ENOSYS))
        smpi_header->unchecked |= 1 << SMPI_UNCHECKED_CHANGES;
    if (read != (ssize_t)to.iov_len)
        return 0;
    for (size_t index = 0; 8 * index < to.iov_len; index++)
        sum = smpi_mix(sum, words[index]);
    /* The copy would keep the blocks that it points to. */
    explicit_bzero(words, to.iov_len);
    return sum | 1;
}

/* Sets the bytes of `mask` that the operation touches, by having the MPI unpack into it. */
static int paint(const struct pending *pending, char *mask)
{
    size_t span = pending->start - pending->end;
    if (pending->is_dense)
        return memset(mask, -1, span) != NULL;
    const struct smpi_type *type = smpi_type_of(pending->datatype, 0);
    size_t bytes = type && type->serial == pending->type_serial ? type->size * pending->count : 0;
    char *packed = bytes && bytes <= span ? smpi_pages(bytes) : NULL;
    int position = 0;
    if (!packed)
        return 0;
    memset(packed, -1, bytes);
    smpi_word origin = (smpi_word)mask + (pending->start - pending->address);
    int error = SMPI_ASK(Unpack, (smpi_word)packed, bytes, (smpi_word)&position, origin, pending->count, pending->datatype, smpi_abi.world);
    smpi_release_pages(packed, bytes);
    return !error;
}

/* For two whose bounds overlap. Needs the lock, and may let go of it for a while. */
SMPI_SELDOM static int share_a_byte(struct pending a, struct pending b)
{
    static int masks;
    if (a.is_dense && b.is_dense)
        return 1;
    uintptr_t start = a.start > b.start ? a.start : b.start, end = a.end < b.end ? a.end : b.end, span = start - end;
    uint64_t key = smpi_mix(smpi_mix(smpi_mix(0, (uint64_t)a.stack << 32 | b.stack), a.start - b.start), span) | 1;
    char *mask = span <= MOST_MASK_BYTES && masks < MOST_MASKS && !smpi_map_find(&apart, key) ? smpi_pages(2 * span) : NULL;
    int is_shared = 0;
    if (!mask)
        return 0;
    masks++;
    smpi_unlock();
    if (paint(&a, mask + (start - a.start)) && paint(&b, mask + span + (start - b.start)))
        for (size_t index = 0; index < span; index++)
            is_shared |= mask[index] & mask[span + index];
    smpi_release_pages(mask, 2 * span);
    smpi_lock();
    if (!is_shared)
        smpi_map_add(&apart, key);
    return is_shared;
}

static int may_clash(const struct pending *a, const struct pending *b)
{
    if (a->start <= b->end || b->start <= a->end || !(a->is_written || b->is_written))
        return 0;
    /* Benchmarks get the same bytes again and again, which has one outcome in any order. */
    return !(a->remote && a->remote == b->remote && a->stack == b->stack && a->start == b->start);
}

static void befall(struct pending *pending, enum smpi_counted what, const char *call, uint32_t stack)
{
    pending->has_befallen = 1;
    pending->befallen = what;
    pending->other_call = call;
    pending->other_stack = stack;
}

/* Needs the lock, and may let go of it for a while. */
static void check_against_pending(const struct pending *new)
{
    for (struct pending *old = pendings; old < pendings + smpi_pending_count; old++) {
        if (!may_clash(old, new) || old->has_befallen)
            continue;
        uint64_t start = old->start, request = old->request;
        if (share_a_byte(*old, *new) && old->start == start && old->request == request)
            befall(old, SMPI_COUNTED_OVERLAPS, new->call, new->stack);
    }
}

static int is_turn_to_compare(uint32_t stack)
{
    static uint32_t sends[COUNTED_LINES];
    uint32_t turn = sends[stack % COUNTED_LINES]++;
    return turn < EARLY_SENDS ? turn < FIRST_SENDS || turn % EARLY_ONE_IN == 0 : turn % LATE_ONE_IN == 0;
}

/* Needs the lock. */
SMPI_SELDOM static void seal(struct pending *receive)
{
    if (!has_seals)
        writes_at_seal = smpi_writes_now();
    has_seals = 1;
    receive->checksum = checksum_of(receive);
}

void smpi_probe_seal(const uint32_t *writes)
{
    smpi_foreign_writes = writes;
    if (smpi_followed_windows && smpi_may_record())
        smpi_seal_windows();
    if (!has_seals || !smpi_may_record())
        return;
    smpi_lock();
    has_seals = 0;
    for (struct pending *pending = pendings; pending < pendings + smpi_pending_count; pending++)
        if (pending->seals_left && --pending->seals_left)
            seal(pending);
    smpi_unlock();
}

void smpi_probe_unseal(void)
{
    if (smpi_followed_windows && smpi_may_record())
        smpi_unseal_windows();
    if (!has_seals || !smpi_may_record())
        return;
    smpi_lock();
    for (struct pending *pending = pendings; pending < pendings + smpi_pending_count; pending++) {
        uint64_t checksum = pending->seals_left && pending->checksum ? checksum_of(pending) : 0;
        pending->is_changed |= checksum && checksum != pending->checksum && smpi_is_own_doing_since(writes_at_seal);
        if (pending->seals_left)
            pending->checksum = 0;
    }
    smpi_unlock();
}

/* Needs the lock. */
static void add(const struct pending *new)
{
    static uint32_t evictions;
    struct pending *added = &pendings[smpi_pending_count < MOST_PENDING ? smpi_pending_count++ : evictions++ % MOST_PENDING];
    *added = *new;
    if (!new->is_written && new->is_dense && is_turn_to_compare(new->stack))
        added->checksum = checksum_of(added);
    static uint8_t receives[COUNTED_LINES];
    if (smpi_foreign_writes && new->seals_left && receives[new->stack % COUNTED_LINES] < FIRST_RECEIVES) {
        receives[new->stack % COUNTED_LINES]++;
        seal(added);
    } else {
        added->seals_left = 0;
    }
}

/* Starts one operation, either of whose buffers may be NULL. Needs the lock, and may let go of it for a while. */
static void start(const struct pending *first, const struct pending *second)
{
    if (first)
        check_against_pending(first);
    if (second)
        check_against_pending(second);
    if (first && (first->request || first->window))
        add(first);
    if (second && (second->request || second->window))
        add(second);
}

/* Returns 0 if it has no bytes, or they cannot be told. */
static int describe(const struct smpi_call *call, const struct smpi_data *data, struct pending *pending)
{
    const struct smpi_type *type = data->elements > 0 && data->address ? smpi_type_of(data->datatype, 1) : NULL;
    if (!type || !type->size || type->extent < 0)
        return 0;
    uintptr_t address = data->address + data->first * type->extent, start = address + type->first;
    int64_t count = data->elements;
    pending->start = smpi_disguise(start);
    pending->end = smpi_disguise(start + (count - 1) * type->extent + type->span);
    pending->address = smpi_disguise(address);
    pending->datatype = data->datatype;
    pending->count = count;
    pending->type_serial = type->serial;
    pending->call = call->name;
    pending->stack = call->site.stack;
    pending->is_written = data->is_written;
    pending->is_dense = smpi_is_dense(type, count);
    /* A matched message may be that of no process, and then the buffer is not in use. */
    int has_sender = smpi_has(call, SMPI_MEANING_SOURCE) || smpi_has(call, SMPI_MEANING_WIN) || call->function->traffic.form;
    pending->seals_left = pending->is_written && pending->is_dense && has_sender ? MOST_SEALS : 0;
    return 1;
}

/* Needs the lock. */
static void check_against_block(const struct pending *new)
{
    const struct smpi_block *block = new->is_dense && new->start == new->address ? smpi_block_at(smpi_disguise(new->start)) : NULL;
    if (block && block->bytes < new->start - new->end)
        report(SMPI_COUNTED_OVERRUNS, new->call, new->stack, "the block", ((const struct smpi_tally *)smpi_entry_at(block->tally))->stack);
}

void smpi_check_exposed(struct smpi_call *call, uintptr_t base, size_t bytes)
{
    struct pending exposed = {.start = smpi_disguise(base), .end = smpi_disguise(base + bytes), .call = call->name, .is_dense = 1};
    exposed.address = exposed.start;
    exposed.stack = smpi_site_of(call).stack;
    smpi_lock();
    /* A large one at MPI_BOTTOM is an old way to expose all memory. */
    if (!base && bytes && bytes <= LOWEST_ADDRESS)
        report(SMPI_COUNTED_NULL_WINDOWS, call->name, exposed.stack, "", 0);
    else if (base)
        check_against_block(&exposed);
    smpi_unlock();
}

/* An MPI gives one request to all transfers that finish at once, and its first wait ends them all. One whose variable
 * has been used again may have leaked, which would be the cause. Needs the lock. */
static void drop_overwritten(uint64_t request, smpi_word variable)
{
    for (size_t index = smpi_pending_count; index--;)
        if (pendings[index].request == request && pendings[index].variable == variable)
            pendings[index] = pendings[--smpi_pending_count];
}

void smpi_note_buffers(struct smpi_call *call, const struct smpi_data *data, size_t count, smpi_word variable)
{
    struct pending first = {.variable = smpi_disguise(variable)};
    if (variable)
        first.request = smpi_key_of(SMPI_KIND_REQUEST, smpi_handle_at(SMPI_KIND_REQUEST, variable, 0));
    if (smpi_has(call, SMPI_MEANING_WIN))
        first.window = smpi_key_of(SMPI_KIND_WIN, smpi_handle_in(SMPI_KIND_WIN, *smpi_argument(call, SMPI_MEANING_WIN)));
    if (first.window && !smpi_has(call, SMPI_MEANING_RESULT))
        first.remote = smpi_mix(smpi_mix(first.window, smpi_int(call, SMPI_MEANING_ROOT)), *smpi_argument(call, SMPI_MEANING_DISPLACEMENT));
    struct pending second = first;
    int has_first = describe(call, &data[0], &first);
    int has_second = call->function->traffic.buffer_count == 2 && count == 2 && describe(call, &data[1], &second);
    smpi_lock();
    if (first.request)
        drop_overwritten(first.request, first.variable);
    if (has_first)
        check_against_block(&first);
    if (has_second)
        check_against_block(&second);
    if (has_first && has_second && smpi_has(call, SMPI_MEANING_DEST) && may_clash(&first, &second) && share_a_byte(first, second))
        report(SMPI_COUNTED_OVERLAPS, call->name, call->site.stack, call->name, call->site.stack);
    struct persistent *persistent = call->function->is_persistent ? smpi_store_add(&persistents, first.request) : NULL;
    if (persistent) {
        persistent->count = has_first + has_second;
        if (has_first)
            persistent->buffers[0] = first;
        if (has_second)
            persistent->buffers[has_first] = second;
    } else {
        start(has_first ? &first : NULL, has_second ? &second : NULL);
    }
    smpi_unlock();
}

void smpi_restart_buffers(uint64_t request)
{
    smpi_lock();
    const struct persistent *all = smpi_store_find(&persistents, request);
    if (all && all->count)
        start(&all->buffers[0], all->count == 2 ? &all->buffers[1] : NULL);
    smpi_unlock();
}

/* Needs the lock, and may let go of it for a while. */
SMPI_SELDOM static void report_on(struct pending ended, struct smpi_call completing)
{
    uint64_t checksum = ended.has_befallen || ended.is_written ? 0 : checksum_of(&ended);
    if (ended.has_befallen)
        report(ended.befallen, ended.other_call, ended.other_stack, ended.call, ended.stack);
    if (ended.has_befallen || !(ended.is_changed || (checksum && checksum != ended.checksum)))
        return;
    smpi_unlock();
    smpi_site_of(&completing);
    smpi_lock();
    report(SMPI_COUNTED_CHANGED_BUFFERS, ended.call, ended.stack, completing.name, completing.site.stack);
}

void smpi_release_buffers(uint64_t owner, struct smpi_call *completing)
{
    if (!smpi_pending_count)
        return;
    smpi_lock();
    for (struct pending *pending = pendings; pending < pendings + smpi_pending_count;) {
        if (pending->request != owner && pending->window != owner) {
            pending++;
        } else if (completing && (pending->has_befallen || pending->checksum || pending->is_changed)) {
            struct pending ended = *pending;
            *pending = pendings[--smpi_pending_count];
            report_on(ended, *completing);
            pending = pendings;
        } else if (pending != &pendings[--smpi_pending_count]) {
            *pending = pendings[smpi_pending_count];
        }
    }
    smpi_unlock();
}

void smpi_forget_buffers(uint64_t request)
{
    smpi_release_buffers(request, NULL);
    smpi_lock();
    smpi_store_remove(&persistents, request);
    smpi_unlock();
}

SMPI_SELDOM void smpi_note_freed_memory(uintptr_t start, size_t bytes)
{
    uint32_t stack = 0;
    /* A callback may be told that an operation is over before its wait returns. */
    if (smpi_current_call || smpi_busy)
        return;
    int saved = errno;
    smpi_lock();
    for (size_t index = 0; index < smpi_pending_count; index++) {
        if (smpi_disguise(pendings[index].start) - start >= bytes || pendings[index].has_befallen)
            continue;
        if (!stack) {
            smpi_unlock();
            stack = smpi_stack_here();
            smpi_lock();
        }
        if (smpi_disguise(pendings[index].start) - start < bytes)
            befall(&pendings[index], SMPI_COUNTED_FREED_BUFFERS, "free", stack);
    }
    smpi_unlock();
    errno = saved;
}
