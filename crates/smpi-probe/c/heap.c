/* The live blocks of the heap, and whose each is. */
#include "heap.h"
#include "faults.h"

#include <dlfcn.h>
#include <stdlib.h>

_Static_assert(sizeof(struct smpi_block) == sizeof(struct smpi_slot), "a block fills a slot");
_Static_assert(SMPI_LARGEST_RECORD / 8 <= 1 << 29, "a tally's number fits in a block");

/* A container that outgrows a smaller block is of no interest yet. */
enum { LEAST_REGROWN_BYTES = 4096 };

/* For each regrown block, the tally that follows it through its replacements. */
static struct smpi_map lineages;
/* The key of the block that this thread has made last, until it frees one. */
static SMPI_THREAD_LOCAL uint64_t newest_key;

struct smpi_map smpi_blocks;
SMPI_THREAD_LOCAL const char *smpi_current_call;
SMPI_THREAD_LOCAL uint32_t smpi_script_stack;

static inline struct smpi_block *slot_for(uint64_t key)
{
    struct smpi_block *slot = (struct smpi_block *)smpi_map_add(&smpi_blocks, key);
    /* The allocator has reused the address, so the old block was freed by a way that we do not see. */
    if (slot && slot->tally)
        smpi_tally_add(smpi_entry_at(slot->tally), -1, -(int64_t)slot->bytes);
    return slot;
}

/* Needs the lock, and may let go of it for a while. */
static inline struct smpi_tally *tally_for(struct smpi_site site, const char *call)
{
    if (smpi_is_meter)
        return smpi_meter_tally(0, site.stack);
    if (site.innermost == SMPI_LAYER_LOADER)
        return smpi_tally_of(SMPI_COUNTED_LOADERS_BLOCKS, SMPI_KIND_MEMORY, "", 0);
    if (site.is_mpis_work)
        return smpi_tally_of(SMPI_COUNTED_MPIS_BLOCKS, SMPI_KIND_MEMORY, smpi_current_call ? smpi_current_call : "", 0);
    switch (site.maker) {
    case SMPI_LAYER_INTERPRETER:
        if (smpi_script_stack)
            return smpi_tally_of(SMPI_COUNTED_BLOCKS, SMPI_KIND_MEMORY, "", smpi_script_stack);
        /* fall through */
    case SMPI_LAYER_LOADER:
    case SMPI_LAYER_MPI_BINDING:
    case SMPI_LAYER_OTHER_RUNTIME:
    case SMPI_LAYER_ALLOCATOR:
        return smpi_tally_of(SMPI_COUNTED_RUNTIMES_OBJECTS, SMPI_KIND_MEMORY, "", 0);
    default:
        break;
    }
    if (smpi_script_frames) {
        smpi_unlock();
        site.stack = smpi_with_script(site.stack, 0);
        smpi_lock();
    }
    return smpi_tally_of(SMPI_COUNTED_BLOCKS, SMPI_KIND_MEMORY, call, site.stack);
}

SMPI_FREQUENT void *smpi_count_block(void *block, size_t bytes, const char *call, const uintptr_t *caller)
{
    if (!block || smpi_busy || !smpi_may_record())
        return block;
    struct smpi_site site = smpi_lock_at_site(caller);
    struct smpi_tally *tally = tally_for(site, call);
    struct smpi_block *slot = tally ? slot_for(smpi_disguise((uintptr_t)block)) : NULL;
    if (slot) {
        /* In place, since copying a structure whose bit fields have just been written stalls the processor. */
        slot->bytes = bytes;
        slot->is_regrown = slot->is_stream = slot->was_local_at_finalize = 0;
        slot->is_systems = site.innermost != site.maker;
        slot->tally = smpi_number_of(tally);
        slot->serial = smpi_serial++;
        smpi_tally_add(tally, 1, bytes);
        newest_key = slot->key;
    }
    smpi_unlock();
    return block;
}

/* A vector is filled from several lines, and whichever finds it full makes the next block. No one stack shows its rise,
 * so a tally of its own follows it. `heir` may be NULL. Needs the lock. */
__attribute__((noinline)) static void pass_on(const struct smpi_block *old, struct smpi_block *heir)
{
    struct smpi_slot *slot = old->is_regrown ? smpi_map_find(&lineages, old->key) : NULL;
    struct smpi_tally *lineage = slot ? slot->pointer : NULL;
    if (slot)
        smpi_map_remove(&lineages, slot);
    const struct smpi_tally *own = heir && !heir->is_regrown ? smpi_entry_at(heir->tally) : NULL;
    if (own && own->counted == SMPI_COUNTED_BLOCKS && heir->bytes > old->bytes && heir->bytes <= 4 * (uint64_t)old->bytes) {
        struct smpi_tally *next = lineage;
        if (!next && heir->tally != old->tally && (next = smpi_tally_of(SMPI_COUNTED_REGROWN, SMPI_KIND_MEMORY, "", own->stack)))
            next->call = own->call;
        if (next && (slot = smpi_map_add(&lineages, heir->key))) {
            slot->pointer = next;
            heir->is_regrown = 1;
            smpi_tally_add(next, 1, heir->bytes);
        }
    }
    if (lineage)
        smpi_tally_add(lineage, -1, -(int64_t)old->bytes);
}

void smpi_note_reallocation(void *block, const struct smpi_block *old)
{
    smpi_lock();
    struct smpi_block *heir = block ? smpi_block_at((uintptr_t)block) : NULL;
    struct smpi_tally *tally = smpi_entry_at(old->tally);
    /* The tally was empty only for the moment. */
    if (heir && heir->tally == old->tally && tally->objects.value == 1) {
        tally->climb.fills--;
        tally->climb.is_one_batch = 0;
    }
    if (old->bytes >= LEAST_REGROWN_BYTES)
        pass_on(old, heir);
    smpi_unlock();
}

SMPI_FREQUENT size_t smpi_forget_block(void *block, struct smpi_block *copy)
{
    size_t bytes = 0;
    if (!block || !smpi_may_record())
        return 0;
    smpi_lock();
    struct smpi_block *slot = smpi_block_at((uintptr_t)block);
    if (slot) {
        bytes = slot->bytes;
        if (copy)
            *copy = *slot;
        else if (bytes >= LEAST_REGROWN_BYTES)
            pass_on(slot, newest_key ? (struct smpi_block *)smpi_map_find(&smpi_blocks, newest_key) : NULL);
        newest_key = 0;
        smpi_tally_add(smpi_entry_at(slot->tally), -1, -(int64_t)bytes);
        smpi_map_remove(&smpi_blocks, (struct smpi_slot *)slot);
    }
    smpi_unlock();
    return bytes;
}

void smpi_restore_block(struct smpi_block block)
{
    smpi_lock();
    struct smpi_block *slot = slot_for(block.key);
    if (slot) {
        *slot = block;
        smpi_tally_add(smpi_entry_at(block.tally), 1, block.bytes);
    }
    smpi_unlock();
}

int smpi_sees_heap(void)
{
    void *(*programs_malloc)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*programs_free)(void *) = dlsym(RTLD_DEFAULT, "free");
    /* This call is not one of the program's that can fail. */
    int has_faults = smpi_has_faults;
    smpi_has_faults = 0;
    void *block = programs_malloc(1);
    smpi_has_faults = has_faults;
    smpi_lock();
    /* Such an allocator may take its own memory from the one behind us, which the scan then judges. */
    int is_seen = smpi_block_at((uintptr_t)block) != NULL;
    smpi_unlock();
    programs_free(block);
    return is_seen;
}
