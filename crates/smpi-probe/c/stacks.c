/* Captures call stacks and numbers them.
 *
 * A walk is cheap because each return address has a cached rule for stepping out of its frame. It is also a function of
 * the words that it reads, so a call from the same place only has to see that those words are as they were. */
#include "stacks.h"
#include "unwind_rule.h"

#include <errno.h>
#include <string.h>
#include <unwind.h>

enum { MOST_FRAMES = 128, MOST_SCRIPT_FRAMES = 16 };
enum { CACHE_SLOTS = 1 << 13, WAYS = 4, MEMO_SETS = 64, MOST_MEMO_WORDS = 48 };

struct known_address {
    uint64_t check, frame;
    union {
        struct {
            int32_t top_offset;
            int16_t saved_rbp;
            uint8_t base, layer;
        };
        uint64_t facts;
    };
};

/* A finished walk: the words that it read, by their distance from its start, and what it found. */
struct memo {
    const uintptr_t *caller;
    uint32_t count, version;
    struct smpi_site site;
    uint32_t offsets[MOST_MEMO_WORDS];
    uintptr_t words[MOST_MEMO_WORDS];
};

struct walk {
    uint64_t frames[MOST_FRAMES], seen;
    size_t depth;
    int is_programs, passes_mpi;
    struct memo memo;
};

extern const char __start_smpi_as_mpi[], __stop_smpi_as_mpi[];

size_t (*smpi_script_frames)(uint64_t *frames, size_t room, int may_wait);

/* Read and written without the lock: a slot torn by two writers fails its check. */
static volatile struct known_address cache[CACHE_SLOTS + WAYS];
static struct memo memos[MEMO_SETS][WAYS];
static unsigned evictions;
/* Both tables start small, since a rank pays for each page that it touches, and widen when an entry finds no room. */
static size_t cache_mask = 255, memo_mask = 3;
static struct smpi_map stacks;
static uint8_t calls_back[(1 << (64 - SMPI_MODULE_SHIFT)) / 8];
static uint32_t callback_modules;

__attribute__((noinline)) static struct known_address learn(uintptr_t address, uint64_t key, size_t home)
{
    int saved = errno;
    enum smpi_layer layer;
    struct smpi_unwind_rule rule = smpi_unwind_rule_at(address);
    struct known_address known = {.frame = smpi_frame_at(address, &layer), .top_offset = rule.top_offset};
    known.saved_rbp = rule.saved_rbp;
    known.base = rule.base;
    int stands_for_mpi = address >= (uintptr_t)__start_smpi_as_mpi && address < (uintptr_t)__stop_smpi_as_mpi;
    known.layer = stands_for_mpi ? SMPI_LAYER_MPI : layer;
    known.check = key ^ known.frame ^ known.facts * 0x9e3779b97f4a7c15;
    size_t way = 0;
    while (way < WAYS && cache[home + way].check)
        way++;
    if (way == WAYS)
        __atomic_store_n(&cache_mask, (2 * cache_mask + 1) % CACHE_SLOTS, __ATOMIC_RELAXED);
    cache[home + (way < WAYS ? way : __atomic_add_fetch(&evictions, 1, __ATOMIC_RELAXED) % WAYS)] = known;
    errno = saved;
    return known;
}

static inline struct known_address look_up(uintptr_t return_address)
{
    /* One byte back is inside the call, even if that is the last instruction of its function. */
    uintptr_t address = return_address - 1;
    uint64_t key = smpi_mix(__atomic_load_n(&smpi_epoch, __ATOMIC_RELAXED) << SMPI_MODULE_SHIFT, address);
    size_t home = key & __atomic_load_n(&cache_mask, __ATOMIC_RELAXED);
    for (size_t way = 0; way < WAYS; way++) {
        volatile struct known_address *slot = &cache[home + way];
        struct known_address known = {.check = slot->check, .frame = slot->frame, .facts = slot->facts};
        if (known.check == (key ^ known.frame ^ known.facts * 0x9e3779b97f4a7c15))
            return known;
    }
    return learn(address, key, home);
}

static inline size_t module_of(uint64_t frame)
{
    return frame >> SMPI_MODULE_SHIFT;
}

/* A frame that comes again within one module closes a recursion, which is cut out. */
static inline void push(struct walk *walk, uint64_t frame)
{
    uint64_t bit = (uint64_t)1 << (frame * 0x9e3779b97f4a7c15 >> 58);
    if (walk->seen & bit) {
        for (size_t depth = walk->depth; depth && module_of(walk->frames[depth - 1]) == module_of(frame); depth--) {
            if (walk->frames[depth - 1] == frame) {
                walk->depth = depth;
                return;
            }
        }
    }
    walk->seen |= bit;
    walk->frames[walk->depth++] = frame;
}

/* Returns whether the walk goes on. */
static inline int visit(struct walk *walk, struct known_address known)
{
    struct smpi_site *site = &walk->memo.site;
    if (known.layer == SMPI_LAYER_PROBE)
        return 1;
    if (!site->innermost)
        site->innermost = known.layer;
    if (!site->maker && known.layer != SMPI_LAYER_LIBC && known.layer != SMPI_LAYER_CPP_RUNTIME)
        site->maker = known.layer;
    if (known.layer == SMPI_LAYER_MPI) {
        site->is_in_callback = walk->is_programs;
        site->is_mpis_work = !walk->is_programs && !walk->passes_mpi;
        return !site->is_mpis_work;
    }
    size_t module = module_of(known.frame);
    walk->is_programs |= known.layer == SMPI_LAYER_EXECUTABLE || (calls_back[module / 8] >> module % 8 & 1);
    /* An interpreter's own frames say nothing. Those of its script take their place. */
    if (known.layer == SMPI_LAYER_INTERPRETER)
        return 0;
    if (known.frame)
        push(walk, known.frame);
    return walk->depth < MOST_FRAMES;
}

static inline uintptr_t read_word(struct memo *memo, const uintptr_t *word)
{
    if (memo->count < MOST_MEMO_WORDS) {
        memo->offsets[memo->count] = word - memo->caller;
        memo->words[memo->count] = *word;
    }
    memo->count++;
    return *word;
}

/* Returns 0 at a frame that needs the general unwinder. */
static int walk_by_rules(struct walk *walk)
{
    struct memo *memo = &walk->memo;
    /* rbp is read only where it is a frame's base. Elsewhere it holds anything, which would spoil the memo. */
    const uintptr_t *saved_rbp = memo->caller, *top = memo->caller + 2;
    struct known_address known = {0};
    for (uintptr_t address, previous = 0; (address = read_word(memo, top - 1)); previous = address) {
        if (address != previous) {
            known = look_up(address);
            if (!visit(walk, known) || known.base == SMPI_OUTERMOST)
                break;
        }
        uintptr_t base = known.base == SMPI_BASE_RBP ? read_word(memo, saved_rbp) : (uintptr_t)top;
        if (known.base == SMPI_BASE_UNKNOWN || base + known.top_offset <= (uintptr_t)top)
            return 0;
        top = (const uintptr_t *)(base + known.top_offset);
        if (known.saved_rbp)
            saved_rbp = (const uintptr_t *)((const char *)top + known.saved_rbp);
    }
    return 1;
}

static _Unwind_Reason_Code visit_context(struct _Unwind_Context *context, void *walk)
{
    /* A frame that a signal interrupted is at its instruction, not after it. */
    int is_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
    return address && visit(walk, look_up(address + is_interrupted)) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void start_walk(struct walk *walk, const uintptr_t *caller, int passes_mpi)
{
    walk->seen = walk->depth = walk->is_programs = walk->memo.count = 0;
    walk->passes_mpi = passes_mpi;
    walk->memo.caller = caller;
    walk->memo.site = (struct smpi_site){0};
}

/* Needs the lock. */
static uint32_t number_of(const uint64_t *frames, size_t depth)
{
    uint64_t hash = 0;
    for (size_t index = 0; index < depth; index++)
        hash = smpi_mix(hash, frames[index]);
    struct smpi_slot *slot = smpi_map_add(&stacks, hash | 1);
    if (slot && !slot->pointer) {
        struct smpi_stack head = {.depth = depth};
        /* Modules are numbered as a rank meets them. */
        for (size_t index = 0; index < depth; index++)
            head.key = smpi_mix(head.key, frames[index] << (64 - SMPI_MODULE_SHIFT));
        slot->pointer = smpi_record_append(SMPI_SORT_STACK, &head, sizeof head, frames, depth * sizeof *frames);
    }
    return slot ? smpi_number_of(slot->pointer) : 0;
}

static inline uint32_t version(void)
{
    return smpi_epoch + callback_modules;
}

/* Called without the lock, and returns with it. */
__attribute__((noinline)) static struct smpi_site walk_and_remember(const uintptr_t *caller, int passes_mpi, struct memo *set)
{
    struct walk walk;
    start_walk(&walk, caller, passes_mpi);
    walk.memo.version = version();
    smpi_busy++;
    if (!walk_by_rules(&walk)) {
        start_walk(&walk, NULL, passes_mpi);
        _Unwind_Backtrace(visit_context, &walk);
    }
    smpi_busy--;
    smpi_lock();
    if (!walk.memo.site.is_mpis_work)
        walk.memo.site.stack = number_of(walk.frames, walk.depth);
    size_t way = 0;
    while (way < WAYS && set[way].caller)
        way++;
    if (way == WAYS)
        memo_mask = (2 * memo_mask + 1) % MEMO_SETS;
    if (walk.memo.caller && walk.memo.count <= MOST_MEMO_WORDS)
        set[way < WAYS ? way : __atomic_add_fetch(&evictions, 1, __ATOMIC_RELAXED) % WAYS] = walk.memo;
    return walk.memo.site;
}

/* Words are compared in the order of the walk, so none is read that the walk would not read. */
static inline int still_holds(const struct memo *memo, const uintptr_t *caller)
{
    if (memo->caller != caller || memo->version != version())
        return 0;
    for (uint32_t index = 0; index < memo->count; index++)
        if (caller[memo->offsets[index]] != memo->words[index])
            return 0;
    return 1;
}

static inline struct smpi_site lock_at_site(const uintptr_t *caller, int passes_mpi)
{
    smpi_lock();
    struct memo *set = memos[(((uintptr_t)caller ^ caller[1]) * 0x9e3779b97f4a7c15 >> 32) & memo_mask];
    for (size_t way = 0; way < WAYS; way++)
        if (still_holds(&set[way], caller))
            return set[way].site;
    smpi_unlock();
    return walk_and_remember(caller, passes_mpi, set);
}

struct smpi_site smpi_lock_at_site(const uintptr_t *caller)
{
    return lock_at_site(caller, 0);
}

__attribute__((noinline)) uint32_t smpi_stack_here(void)
{
    if (!smpi_may_record())
        return 0;
    struct smpi_site site = lock_at_site(SMPI_CALLER, 1);
    smpi_unlock();
    return smpi_with_script(site.stack, !site.is_in_callback);
}

SMPI_SELDOM void smpi_note_callback(const void *function)
{
    smpi_busy++;
    struct known_address known = look_up((uintptr_t)function + 1);
    smpi_busy--;
    size_t module = module_of(known.frame);
    smpi_lock();
    if (known.layer == SMPI_LAYER_LIBRARY && module && !(calls_back[module / 8] >> module % 8 & 1)) {
        calls_back[module / 8] |= 1 << module % 8;
        callback_modules++;
    }
    smpi_unlock();
}

SMPI_SELDOM static uint32_t add_script(uint32_t stack, int may_wait)
{
    const struct smpi_stack *native = smpi_entry_at(stack);
    uint64_t frames[MOST_FRAMES + MOST_SCRIPT_FRAMES];
    memcpy(frames, native + 1, native->depth * sizeof *frames);
    smpi_busy++;
    size_t depth = native->depth + smpi_script_frames(frames + native->depth, MOST_SCRIPT_FRAMES, may_wait);
    smpi_busy--;
    smpi_lock();
    stack = number_of(frames, depth);
    smpi_unlock();
    return stack;
}

uint32_t smpi_with_script(uint32_t stack, int may_wait)
{
    return smpi_script_frames && stack ? add_script(stack, may_wait) : stack;
}
