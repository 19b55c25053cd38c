/* The buffers of pending operations: whether another operation meets them, or they change or are freed.
 *
 * What befalls one is reported when its operation is shown complete. An operation that never is has leaked, and that is
 * the cause. */
#include "facts.h"
#include "handles.h"
#include "heap.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_PENDING = 256, MOST_MASKS = 256, MOST_MASK_BYTES = 32 << 20 };
/* A line's first sends are all compared, and later ones now and then. So much is read of each end and of the middle. */
enum { FIRST_SENDS = 64, LATER_ONE_IN = 17, COUNTED_LINES = 256, SAMPLE_BYTES = 1024 };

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
};

struct persistent {
    struct pending buffers[2];
    size_t count;
};

size_t smpi_pending_count;
static struct pending pendings[MOST_PENDING];
static struct smpi_map persistents, apart;
static struct smpi_pool spare_persistents = {.item_bytes = sizeof(struct persistent)};

static void report(enum smpi_counted what, const char *call, uint32_t stack, const char *other_call, uint32_t other_stack)
{
    smpi_lock();
    struct smpi_tally *tally = smpi_tally_of(what, SMPI_KIND_MEMORY, call, stack);
    if (tally) {
        tally->objects.value++;
        tally->partner = (struct smpi_partner){other_stack, smpi_record_text(other_call)};
    }
    smpi_unlock();
}

/* 0 if it cannot be read. The kernel does the reading, since the buffer may be a device's or no longer mapped. */
static uint64_t checksum_of(const struct pending *pending)
{
    uint64_t words[3 * SAMPLE_BYTES / 8], sum = 0;
    size_t bytes = pending->start - pending->end, part = bytes <= sizeof words ? bytes : SAMPLE_BYTES, parts = part == bytes ? 1 : 3;
    char *start = (char *)smpi_disguise(pending->start);
    struct iovec to = {words, part * parts}, from[] = {{start, part}, {start + bytes / 2, part}, {start + bytes - part, part}};
    words[(to.iov_len - 1) / 8] = 0;
    if (process_vm_readv(getpid(), &to, 1, from, parts, 0) != (ssize_t)to.iov_len)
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

/* For two whose bounds overlap. */
static int share_a_byte(const struct pending *a, const struct pending *b)
{
    static int masks;
    if (a->is_dense && b->is_dense)
        return 1;
    uintptr_t start = a->start > b->start ? a->start : b->start, end = a->end < b->end ? a->end : b->end, span = start - end;
    uint64_t key = smpi_mix(smpi_mix(smpi_mix(0, (uint64_t)a->stack << 32 | b->stack), a->start - b->start), span) | 1;
    smpi_lock();
    int is_worth_it = span <= MOST_MASK_BYTES && !smpi_map_find(&apart, key) && masks < MOST_MASKS;
    masks += is_worth_it;
    smpi_unlock();
    char *mask = is_worth_it ? smpi_pages(2 * span) : NULL;
    int is_shared = 0;
    if (!mask)
        return 0;
    if (paint(a, mask + (start - a->start)) && paint(b, mask + span + (start - b->start)))
        for (size_t index = 0; index < span; index++)
            is_shared |= mask[index] & mask[span + index];
    smpi_release_pages(mask, 2 * span);
    smpi_lock();
    if (!is_shared)
        smpi_map_add(&apart, key);
    smpi_unlock();
    return is_shared;
}

static int may_clash(const struct pending *a, const struct pending *b)
{
    /* Benchmarks get the same bytes again and again, which has one outcome in any order. */
    if (a->remote && a->remote == b->remote && a->stack == b->stack && a->start == b->start)
        return 0;
    return (a->is_written || b->is_written) && a->start > b->end && b->start > a->end;
}

static void befall(struct pending *pending, enum smpi_counted what, const char *call, uint32_t stack)
{
    pending->has_befallen = 1;
    pending->befallen = what;
    pending->other_call = call;
    pending->other_stack = stack;
}

static void check_against_pending(const struct pending *new)
{
    smpi_lock();
    for (size_t index = 0; index < smpi_pending_count; index++) {
        if (!may_clash(&pendings[index], new) || pendings[index].has_befallen)
            continue;
        struct pending old = pendings[index];
        smpi_unlock();
        int is_shared = share_a_byte(&old, new);
        smpi_lock();
        if (is_shared && pendings[index].start == old.start && pendings[index].request == old.request)
            befall(&pendings[index], SMPI_COUNTED_OVERLAPS, new->call, new->stack);
    }
    smpi_unlock();
}

static void add(struct pending *new)
{
    static uint32_t sends[COUNTED_LINES], evictions;
    uint32_t turn = new->is_written ? 0 : __atomic_fetch_add(&sends[new->stack % COUNTED_LINES], 1, __ATOMIC_RELAXED);
    new->checksum = !new->is_written && new->is_dense && (turn < FIRST_SENDS || turn % LATER_ONE_IN == 0) ? checksum_of(new) : 0;
    smpi_lock();
    pendings[smpi_pending_count < MOST_PENDING ? smpi_pending_count++ : evictions++ % MOST_PENDING] = *new;
    smpi_unlock();
}

/* Returns 0 if it has no bytes, or they cannot be told. */
static int describe(const struct smpi_call *call, const struct smpi_data *data, struct pending *pending)
{
    const struct smpi_type *type = data->is_whole && data->count && data->address ? smpi_type_of(data->datatype, 1) : NULL;
    if (!type || !type->size || type->extent < 0)
        return 0;
    uintptr_t start = data->address + type->first;
    int64_t count = data->count * data->blocks;
    pending->start = smpi_disguise(start);
    pending->end = smpi_disguise(start + (count - 1) * type->extent + type->span);
    pending->address = smpi_disguise(data->address);
    pending->datatype = data->datatype;
    pending->count = count;
    pending->type_serial = type->serial;
    pending->call = call->name;
    pending->stack = call->site.stack;
    pending->is_written = data->is_written;
    pending->is_dense = smpi_is_dense(type, count);
    pending->has_befallen = 0;
    return 1;
}

static void check_against_block(const struct pending *new)
{
    smpi_lock();
    const struct smpi_block *block = new->is_dense && new->start == new->address ? smpi_block_at(smpi_disguise(new->start)) : NULL;
    int is_past_end = block && block->bytes < new->start - new->end;
    uint32_t made = block ? ((const struct smpi_tally *)smpi_entry_at(block->tally))->stack : 0;
    smpi_unlock();
    if (is_past_end)
        report(SMPI_COUNTED_OVERRUNS, new->call, new->stack, "the block", made);
}

/* An MPI gives one request to all transfers that finish at once, and its first wait ends them all. One whose variable
 * has been used again may have leaked, which would be the cause. */
static void drop_overwritten(uint64_t request, smpi_word variable)
{
    smpi_lock();
    for (size_t index = smpi_pending_count; index--;)
        if (pendings[index].request == request && pendings[index].variable == variable)
            pendings[index] = pendings[--smpi_pending_count];
    smpi_unlock();
}

void smpi_note_buffers(struct smpi_call *call, const struct smpi_data *data, size_t count, smpi_word variable)
{
    uint64_t request = variable ? smpi_key_of(SMPI_KIND_REQUEST, smpi_handle_at(SMPI_KIND_REQUEST, variable, 0)) : 0;
    struct persistent all;
    uint64_t window = 0;
    if (smpi_has(call, SMPI_MEANING_WIN))
        window = smpi_key_of(SMPI_KIND_WIN, smpi_handle_in(SMPI_KIND_WIN, *smpi_argument(call, SMPI_MEANING_WIN)));
    if (request && smpi_pending_count)
        drop_overwritten(request, smpi_disguise(variable));
    all.count = 0;
    for (size_t index = 0; index < count; index++) {
        struct pending *new = &all.buffers[all.count];
        new->request = request;
        new->variable = smpi_disguise(variable);
        new->window = window;
        new->remote = 0;
        if (window && !smpi_has(call, SMPI_MEANING_RESULT))
            new->remote = smpi_mix(smpi_mix(window, smpi_int(call, SMPI_MEANING_ROOT)), *smpi_argument(call, SMPI_MEANING_DISPLACEMENT));
        if (!describe(call, &data[index], new))
            continue;
        all.count++;
        check_against_block(new);
        if (smpi_pending_count && !call->function->is_persistent)
            check_against_pending(new);
    }
    if (all.count == 2 && smpi_has(call, SMPI_MEANING_DEST) && may_clash(all.buffers, all.buffers + 1) && share_a_byte(all.buffers, all.buffers + 1))
        report(SMPI_COUNTED_OVERLAPS, call->name, call->site.stack, call->name, call->site.stack);
    for (size_t index = 0; (request || window) && !call->function->is_persistent && index < all.count; index++)
        add(&all.buffers[index]);
    if (!call->function->is_persistent || !all.count)
        return;
    smpi_lock();
    struct smpi_slot *slot = smpi_map_add(&persistents, request);
    if (slot && (slot->pointer || (slot->pointer = smpi_pool_take(&spare_persistents))))
        memcpy(slot->pointer, &all, sizeof all);
    smpi_unlock();
}

void smpi_restart_buffers(uint64_t request)
{
    struct persistent all;
    all.count = 0;
    smpi_lock();
    struct smpi_slot *slot = smpi_map_find(&persistents, request);
    if (slot && slot->pointer)
        memcpy(&all, slot->pointer, sizeof all);
    smpi_unlock();
    for (size_t index = 0; index < all.count; index++)
        check_against_pending(&all.buffers[index]);
    for (size_t index = 0; index < all.count; index++)
        add(&all.buffers[index]);
}

static void report_on(const struct pending *ended, struct smpi_call *completing)
{
    uint64_t checksum = ended->checksum && !ended->has_befallen ? checksum_of(ended) : 0;
    if (ended->has_befallen)
        report(ended->befallen, ended->other_call, ended->other_stack, ended->call, ended->stack);
    else if (checksum && checksum != ended->checksum)
        report(SMPI_COUNTED_CHANGED_BUFFERS, ended->call, ended->stack, completing->name, smpi_site_of(completing).stack);
}

void smpi_release_buffers(uint64_t owner, struct smpi_call *completing)
{
    if (!smpi_pending_count)
        return;
    smpi_lock();
    for (size_t index = 0; index < smpi_pending_count;) {
        if (pendings[index].request != owner && pendings[index].window != owner) {
            index++;
            continue;
        }
        struct pending ended = pendings[index];
        pendings[index] = pendings[--smpi_pending_count];
        if (completing && (ended.has_befallen || ended.checksum)) {
            smpi_unlock();
            report_on(&ended, completing);
            smpi_lock();
            index = 0;
        }
    }
    smpi_unlock();
}

void smpi_forget_buffers(uint64_t request)
{
    smpi_release_buffers(request, NULL);
    smpi_lock();
    struct smpi_slot *slot = smpi_map_find(&persistents, request);
    if (slot && slot->pointer)
        smpi_pool_give(&spare_persistents, slot->pointer);
    if (slot)
        smpi_map_remove(&persistents, slot);
    smpi_unlock();
}

void smpi_note_freed_memory(uintptr_t start, size_t bytes)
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
