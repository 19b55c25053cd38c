/* The probe as a meter, for a driver that examines the MPI itself. The wrappers then only pass calls on, and the MPI is
 * a library like any other, whose blocks and mappings have stacks. So it may have any binary interface. */
#include "calls.h"
#include "heap.h"
#include "smpi_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* A call with one stack inside the library, from whichever line of the driver. */
struct site {
    struct smpi_probe_site start; /* as it was when it joined the list */
    struct smpi_tally *tally;
    uint64_t list;
    struct site *next;
};

int smpi_is_meter;
/* Not thread-local, since the MPI may have a thread of its own do the work of a call. */
static const char *drivers_call = "";
static uint64_t loop_offset;

static struct smpi_map sites_by_stack, sites_by_key;
static struct smpi_pool site_pool = {.item_bytes = sizeof(struct site)};
/* The sites that have allocated since the list was last emptied. */
static struct site *first_site, **list_end = &first_site;
static uint64_t present_list = 1;

/* The `sort` of each is the number of its tally. */
static struct smpi_ranges mappings;

static uint64_t offset_of(uint64_t frame)
{
    return frame & (((uint64_t)1 << SMPI_MODULE_SHIFT) - 1);
}

SMPI_EXPORT int smpi_probe_meter(void)
{
    /* Ranks that share a process each come here. */
    static int sees_heap;
    if (smpi_is_meter)
        return sees_heap;
    sees_heap = smpi_recording && smpi_sees_heap();
    smpi_lock();
    smpi_is_meter = 1;
    smpi_epoch++;
    smpi_unlock();
    return sees_heap;
}

SMPI_EXPORT void smpi_probe_enter(const char *call, const void *loop)
{
    if (loop && !loop_offset) {
        enum smpi_layer layer;
        smpi_busy++;
        loop_offset = offset_of(smpi_frame_at((uintptr_t)loop - 1, &layer));
        smpi_busy--;
    }
    __atomic_store_n(&drivers_call, call, __ATOMIC_RELAXED);
}

/* It is the same in every process. */
static uint64_t key_of(const char *call, int is_mapped, uint32_t stack)
{
    uint64_t key = is_mapped;
    for (const char *letter = call; *letter; letter++)
        key = smpi_mix(key, *letter);
    const struct smpi_stack *entry = smpi_entry_at(stack);
    const uint64_t *frames = (const uint64_t *)(entry + 1);
    size_t depth = stack ? entry->depth : 0;
    /* The frame inside the loop's is the cycle's own. */
    for (size_t index = 0; index < depth && (index + 1 == depth || offset_of(frames[index + 1]) != loop_offset); index++)
        key = smpi_mix(key, offset_of(frames[index]));
    return key | 1;
}

static struct site *site_for(const char *call, int is_mapped, uint32_t stack)
{
    uint64_t key = key_of(call, is_mapped, stack);
    struct smpi_slot *slot = smpi_map_add(&sites_by_key, key);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    struct smpi_tally *tally = smpi_tally_of(is_mapped ? SMPI_COUNTED_REGIONS : SMPI_COUNTED_BLOCKS, SMPI_KIND_MEMORY, call, stack);
    struct site *site = tally ? smpi_pool_take(&site_pool) : NULL;
    if (site)
        *site = (struct site){.start = {.key = key, .call = call, .stack = stack, .is_mapped = is_mapped}, .tally = tally};
    return slot->pointer = site;
}

SMPI_SELDOM struct smpi_tally *smpi_meter_tally(int is_mapped, uint32_t stack)
{
    const char *call = __atomic_load_n(&drivers_call, __ATOMIC_RELAXED);
    if (!*call)
        return NULL;
    struct smpi_slot *slot = smpi_map_add(&sites_by_stack, smpi_mix(smpi_mix(0, (uintptr_t)call), (uint64_t)stack << 1 | is_mapped) | 1);
    if (slot && !slot->pointer)
        slot->pointer = site_for(call, is_mapped, stack);
    struct site *site = slot ? slot->pointer : NULL;
    if (!site)
        return NULL;
    if (site->list != present_list) {
        site->list = present_list;
        site->start.objects = site->tally->objects.value;
        site->start.bytes = site->tally->bytes.value;
        site->next = NULL;
        *list_end = site;
        list_end = &site->next;
    }
    return site->tally;
}

static void add_mapping(uintptr_t start, uintptr_t end, uint32_t tally)
{
    if (start >= end)
        return;
    smpi_ranges_add(&mappings, start, end, (enum smpi_root_sort)tally);
    smpi_tally_add(smpi_entry_at(tally), 1, end - start);
}

static uintptr_t end_of(const void *pages, size_t bytes)
{
    uintptr_t page = getpagesize();
    return ((uintptr_t)pages + bytes + page - 1) / page * page;
}

/* Any part of a mapping can be given back. The latest are the likeliest. */
void smpi_meter_unmap(const void *pages, size_t bytes)
{
    if (smpi_busy || !smpi_may_record())
        return;
    uintptr_t start = (uintptr_t)pages, end = end_of(pages, bytes);
    smpi_lock();
    for (size_t index = mappings.count; index--;) {
        struct smpi_range known = mappings.items[index];
        if (known.end <= start || end <= known.start)
            continue;
        mappings.items[index] = mappings.items[--mappings.count];
        smpi_tally_add(smpi_entry_at(known.sort), -1, -(int64_t)(known.end - known.start));
        add_mapping(known.start, start, known.sort);
        add_mapping(end, known.end, known.sort);
        if (known.start <= start && end <= known.end)
            break;
    }
    smpi_unlock();
}

void smpi_meter_map(const void *pages, size_t bytes, const uintptr_t *caller)
{
    if (smpi_busy || !smpi_may_record())
        return;
    /* What was there before is gone, by whichever way. */
    smpi_meter_unmap(pages, bytes);
    struct smpi_site site = smpi_lock_at_site(caller);
    struct smpi_tally *tally = site.maker == SMPI_LAYER_ALLOCATOR ? NULL : smpi_meter_tally(1, site.stack);
    if (tally)
        add_mapping((uintptr_t)pages, end_of(pages, bytes), smpi_number_of(tally));
    smpi_unlock();
}

size_t smpi_meter_mapped_bytes(const void *pages)
{
    size_t bytes = 0;
    smpi_lock();
    for (size_t index = mappings.count; index-- && !bytes;)
        if (mappings.items[index].start == (uintptr_t)pages)
            bytes = mappings.items[index].end - (uintptr_t)pages;
    smpi_unlock();
    return bytes;
}

int smpi_pass_on(size_t number, smpi_word *arguments, int is_public)
{
    static void *behind[SMPI_FUNCTIONS][2];
    void *function = smpi_real(&behind[number][is_public], smpi_functions[number].profiling_name + is_public);
    return SMPI_CALL_WITH(function, arguments);
}

SMPI_EXPORT void smpi_probe_forget_sites(void)
{
    smpi_lock();
    present_list++;
    first_site = NULL;
    list_end = &first_site;
    smpi_unlock();
}

SMPI_EXPORT long smpi_probe_sites(struct smpi_probe_site *sites, long room)
{
    long count = 0;
    smpi_lock();
    const struct site *site = first_site;
    for (; site && count < room; site = site->next, count++) {
        sites[count] = site->start;
        sites[count].objects = site->tally->objects.value - site->start.objects;
        sites[count].bytes = site->tally->bytes.value - site->start.bytes;
    }
    smpi_unlock();
    return site || !smpi_recording || smpi_header->error ? -1 : count;
}

SMPI_EXPORT int smpi_probe_save(const char *path)
{
    static uint64_t saved_words;
    if (saved_words == smpi_header->used_words)
        return 0;
    /* The rank may be killed at any moment. */
    char unfinished[PATH_MAX];
    snprintf(unfinished, sizeof unfinished, "%s.new", path);
    int file = open(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;
    smpi_lock();
    saved_words = smpi_header->used_words;
    int error = smpi_record_write(file);
    smpi_unlock();
    close(file);
    return !error && rename(unfinished, path) ? errno : error;
}
