/* Captures call stacks and numbers them.
 *
 * Every frame is walked at every capture, so a wrapper's callers are always told apart. What makes
 * that cheap is a cache, by return address, of the frame's module and of how to step out of it. */
#define _GNU_SOURCE
#include "track.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_FRAMES = 32, MOST_SCRIPT_FRAMES = 8 };
enum { CACHE_SLOTS = 1 << 13, CACHE_WAYS = 4, MODULE_SHIFT = 48, LONGEST_BUILD_ID = 32 };

/* A frame is its module's number, from 1, above an offset in that module. 0 is one to leave out. */
struct stack {
    uint64_t entry, frames[MOST_FRAMES + MOST_SCRIPT_FRAMES];
    size_t depth;
    uint64_t hash;
};

enum { LIBRARY, EXECUTABLE, SCRIPT };

struct module {
    uint64_t entry;
    uint64_t sort, build_id_bytes;
    uint8_t build_id[LONGEST_BUILD_ID]; /* for a script, the name of a function in it */
    char path[PATH_MAX];
};

struct known_address {
    uint64_t check, frame;
    union {
        struct smpi_unwind_rule rule;
        uint64_t rule_word;
    };
};

/* Read and written without the lock: a slot torn by two writers fails its check. */
static volatile struct known_address cache[CACHE_SLOTS + CACHE_WAYS];
static uint64_t unload_count;
size_t (*smpi_script_frames)(uint64_t *frames, size_t room);
static struct smpi_map stacks, modules;
static uintptr_t executable_start, executable_end;

struct search {
    uintptr_t address, base;
    int is_ours;
    struct module module;
};

static int holds(const struct dl_phdr_info *info, uintptr_t address)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && address - (info->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return 1;
    return 0;
}

static void copy_build_id(const struct dl_phdr_info *info, struct module *module)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        if (part->p_type != PT_NOTE || part->p_align > 4)
            continue;
        const char *next = (const char *)(info->dlpi_addr + part->p_vaddr), *end = next + part->p_memsz;
        while (next + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const void *)next;
            const char *name = next + sizeof *note, *content = name + ((note->n_namesz + 3) & ~3u);
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(name, "GNU", 4) &&
                note->n_descsz <= LONGEST_BUILD_ID) {
                memcpy(module->build_id, content, note->n_descsz);
                module->build_id_bytes = note->n_descsz;
            }
            next = content + ((note->n_descsz + 3) & ~3u);
        }
    }
}

static int describe_module(struct dl_phdr_info *info, size_t size, void *data)
{
    struct search *search = data;
    struct module *module = &search->module;
    (void)size;
    if (!holds(info, search->address))
        return 0;
    search->base = info->dlpi_addr;
    search->is_ours = holds(info, (uintptr_t)&holds);
    module->sort = info->dlpi_name[0] ? LIBRARY : EXECUTABLE;
    if (!realpath(module->sort == EXECUTABLE ? "/proc/self/exe" : info->dlpi_name, module->path))
        strncpy(module->path, info->dlpi_name, sizeof module->path - 1);
    copy_build_id(info, module);
    return 1;
}

static uint64_t frame_in(const struct module *module, uint64_t offset)
{
    size_t bytes = offsetof(struct module, path) + strlen(module->path) + 1;
    uint64_t hash = 0;
    for (size_t index = 0; index < bytes; index++)
        hash = smpi_mix(hash, ((const uint8_t *)module)[index]);
    smpi_lock();
    struct smpi_slot *slot = smpi_map_add(&modules, hash | 1);
    if (slot && !slot->number && smpi_record_append(SMPI_MODULE_ENTRY, module, bytes))
        slot->number = modules.count;
    uint64_t number = slot ? slot->number : 0;
    smpi_unlock();
    return number ? number << MODULE_SHIFT | offset : 0;
}

static uint64_t frame_at(uintptr_t address)
{
    struct search search = {.address = address};
    if (!dl_iterate_phdr(describe_module, &search) || search.is_ours)
        return 0;
    return frame_in(&search.module, address - search.base);
}

uint64_t smpi_script_frame(const char *file, const char *function, int line)
{
    struct module module = {.sort = SCRIPT, .build_id_bytes = strnlen(function, LONGEST_BUILD_ID)};
    memcpy(module.build_id, function, module.build_id_bytes);
    strncpy(module.path, file, sizeof module.path - 1);
    return frame_in(&module, line > 0 ? line : 0);
}

__attribute__((noinline)) static struct known_address learn(uintptr_t address, uint64_t key, size_t home)
{
    static unsigned evictions;
    int saved = errno;
    struct known_address known = {.frame = frame_at(address)};
    known.rule = smpi_unwind_rule_at(address);
    known.check = key ^ known.frame ^ known.rule_word * 0x9e3779b97f4a7c15;
    size_t way = 0;
    while (way < CACHE_WAYS && cache[home + way].check)
        way++;
    cache[home + (way < CACHE_WAYS ? way : __atomic_add_fetch(&evictions, 1, __ATOMIC_RELAXED) % CACHE_WAYS)] = known;
    errno = saved;
    return known;
}

static inline struct known_address look_up(uintptr_t return_address)
{
    /* One byte back is inside the call, even if that is the last instruction of its function. */
    uintptr_t address = return_address - 1;
    uint64_t key = smpi_mix(__atomic_load_n(&unload_count, __ATOMIC_RELAXED) << MODULE_SHIFT, address);
    size_t home = key % CACHE_SLOTS;
    for (size_t way = 0; way < CACHE_WAYS; way++) {
        volatile struct known_address *slot = &cache[home + way];
        struct known_address known = {slot->check, slot->frame, {.rule_word = slot->rule_word}};
        if (known.check == (key ^ known.frame ^ known.rule_word * 0x9e3779b97f4a7c15))
            return known;
    }
    return learn(address, key, home);
}

/* Another library may be loaded at the same addresses, so what is known of them must go. */
SMPI_EXPORT int dlclose(void *library)
{
    int (*next_dlclose)(void *) = dlsym(RTLD_NEXT, "dlclose");
    int result = next_dlclose(library);
    __atomic_add_fetch(&unload_count, 1, __ATOMIC_RELAXED);
    return result;
}

/* Returns whether there is room for more. */
static inline int push(struct stack *stack, uint64_t frame)
{
    if (frame) {
        stack->frames[stack->depth++] = frame;
        stack->hash = smpi_mix(stack->hash, frame);
    }
    return stack->depth < MOST_FRAMES;
}

/* Returns 0 at a frame that needs the general unwinder. */
static inline int walk_by_rules(struct stack *stack, const uintptr_t *own_frame)
{
    uintptr_t rbp = own_frame[0], return_address = own_frame[1], rsp = (uintptr_t)(own_frame + 2);
    while (return_address) {
        struct known_address known = look_up(return_address);
        if (!push(stack, known.frame) || known.rule.base == SMPI_OUTERMOST)
            break;
        uintptr_t top = (known.rule.base == SMPI_BASE_RSP ? rsp : rbp) + known.rule.top_offset;
        if (known.rule.base == SMPI_BASE_UNKNOWN || top <= rsp)
            return 0;
        if (known.rule.saved_rbp)
            rbp = *(const uintptr_t *)(top + known.rule.saved_rbp);
        return_address = ((const uintptr_t *)top)[-1];
        rsp = top;
    }
    return 1;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *stack)
{
    /* A frame that a signal interrupted is at its instruction, not after it. */
    int is_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
    return address && push(stack, look_up(address + is_interrupted).frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

__attribute__((noinline)) uint32_t smpi_stack_here(void)
{
    if (!smpi_recording)
        return 0;
    struct stack stack;
    stack.depth = stack.hash = 0;
    smpi_inside++;
    if (!walk_by_rules(&stack, __builtin_frame_address(0))) {
        stack.depth = stack.hash = 0;
        _Unwind_Backtrace(visit, &stack);
    }
    if (smpi_script_frames) {
        uint64_t frames[MOST_SCRIPT_FRAMES];
        for (size_t index = 0, count = smpi_script_frames(frames, MOST_SCRIPT_FRAMES); index < count; index++)
            push(&stack, frames[index]);
    }
    smpi_inside--;
    smpi_lock();
    struct smpi_slot *slot = smpi_map_add(&stacks, stack.hash | 1);
    if (slot && !slot->number)
        slot->number = smpi_record_append(SMPI_STACK_ENTRY, &stack, (1 + stack.depth) * 8);
    uint32_t number = slot ? slot->number : 0;
    smpi_unlock();
    return number;
}

/* The executable is the first module that the loader lists. */
static int measure_executable(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size, (void)data;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        if (!executable_end)
            executable_start = info->dlpi_addr + part->p_vaddr;
        executable_end = info->dlpi_addr + part->p_vaddr + part->p_memsz;
    }
    return 1;
}

__attribute__((constructor(101))) static void find_executable(void)
{
    dl_iterate_phdr(measure_executable, NULL);
}

int smpi_is_in_executable(const void *address)
{
    return (uintptr_t)address - executable_start < executable_end - executable_start;
}
