/* Where a scan starts: data segments, thread-locals, stacks, registers and the program's own mappings. */
#include "heap.h"
#include "process.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

/* glibc's thread descriptor, which holds the values of thread-specific keys and some buffers of libc, is smaller than this. */
enum { THREAD_DESCRIPTOR_BYTES = 2560 };

/* DWARF's numbers for the registers that a call preserves. */
#ifdef __x86_64__
static const int preserved_registers[] = {3, 6, 12, 13, 14, 15};
#else
static const int preserved_registers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#endif

struct smpi_ranges smpi_mappings;

void smpi_ranges_add(struct smpi_ranges *ranges, uintptr_t start, uintptr_t end, enum smpi_root_sort sort)
{
    if (start >= end)
        return;
    if (ranges->count == ranges->capacity) {
        size_t capacity = 2 * ranges->capacity + 128;
        struct smpi_range *items = smpi_pages(capacity * sizeof *items);
        if (!items)
            return;
        if (ranges->count)
            memcpy(items, ranges->items, ranges->count * sizeof *items);
        /* The old pages stay, since a scan may just have listed them as readable. */
        ranges->items = items;
        ranges->capacity = capacity;
    }
    ranges->items[ranges->count++] = (struct smpi_range){start, end, sort};
}

/* An MPI, an allocator and the probe keep stale pointers, so their data are no roots. */
static int add_module(struct dl_phdr_info *module, size_t size, void *roots)
{
    (void)size;
    enum smpi_layer layer = smpi_layer_of(module);
    if (layer == SMPI_LAYER_MPI || layer == SMPI_LAYER_ALLOCATOR || layer == SMPI_LAYER_PROBE)
        return 0;
    int is_system = layer == SMPI_LAYER_LIBC || layer == SMPI_LAYER_CPP_RUNTIME || layer == SMPI_LAYER_LOADER;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        int is_data = part->p_type == PT_LOAD && part->p_flags & PF_W;
        uintptr_t start = is_data ? module->dlpi_addr + part->p_vaddr : part->p_type == PT_TLS ? (uintptr_t)module->dlpi_tls_data : 0;
        if (start)
            smpi_ranges_add(roots, start, start + part->p_memsz, is_system ? SMPI_ROOT_OF_SYSTEM : SMPI_ROOT_OF_PROGRAM);
    }
    return 0;
}

/* A line of /proc/self/maps is `start-end permissions offset device inode [name]`. */
static void add_mapped(struct smpi_roots *roots, char *line)
{
    uintptr_t start = strtoul(line, &line, 16), end = strtoul(line + 1, &line, 16);
    const char *name = line + strcspn(line, "/[");
    /* Reading a device's memory may have effects. */
    if (line[1] != 'r' || (!strncmp(name, "/dev/", 5) && strncmp(name, "/dev/zero", 9) && strncmp(name, "/dev/shm/", 9)))
        return;
    smpi_ranges_add(&roots->readable, start, end, SMPI_ROOT_OF_PROGRAM);
    if (smpi_started_late && !strncmp(line, " rw-p", 5) && (!*name || !strcmp(name, "[heap]")))
        smpi_ranges_add(&roots->anonymous, start, end, SMPI_ROOT_OF_PROGRAM);
}

static int read_mappings(struct smpi_roots *roots)
{
    static char text[16 << 10];
    int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    size_t kept = 0;
    for (ssize_t bytes; file >= 0 && (bytes = read(file, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + bytes;
        for (char *stop; (stop = memchr(line, '\n', end - line)); line = stop + 1) {
            *stop = 0;
            add_mapped(roots, line);
        }
        memmove(text, line, kept = end - line);
    }
    return file >= 0 && !close(file);
}

/* glibc's allocator keeps the address of the last chunk that it split, even once that lies inside a new block. It is the word
 * after the one that points to the top chunk, whose size reaches to the end of the heap. */
static void leave_out_last_remainder(struct smpi_roots *roots)
{
    uintptr_t heap_end = (uintptr_t)sbrk(0), heap_start = heap_end;
    for (const struct smpi_range *range = roots->readable.items; range < roots->readable.items + roots->readable.count; range++)
        if (range->start < heap_end && heap_end <= range->end)
            heap_start = range->start;
    for (struct smpi_range *root = roots->roots.items; root < roots->roots.items + roots->roots.count; root++) {
        for (uintptr_t at = (root->start + 7) & ~(uintptr_t)7; root->sort == SMPI_ROOT_OF_SYSTEM && at + 16 <= root->end; at += 8) {
            uintptr_t top = *(const uintptr_t *)at, end = root->end;
            if (top % 16 || top < heap_start || top >= heap_end - 16 || top + (((const uintptr_t *)top)[1] & ~(uintptr_t)15) != heap_end)
                continue;
            root->end = at;
            smpi_ranges_add(&roots->roots, at + 16, end, SMPI_ROOT_OF_SYSTEM);
            return;
        }
    }
}

struct exits_caller {
    struct smpi_roots *roots;
    uintptr_t exit, stack_pointer;
    int is_next;
};

/* Below `exit` lie the dead frames of `main`, and `exit`'s own frames have gaps that still show them. */
static _Unwind_Reason_Code find_exits_caller(struct _Unwind_Context *context, void *data)
{
    struct exits_caller *search = data;
    if (!search->is_next) {
        search->is_next = _Unwind_GetRegionStart(context) == search->exit;
        return _URC_NO_REASON;
    }
    search->stack_pointer = _Unwind_GetCFA(context);
    for (size_t index = 0; index < SMPI_LENGTH(preserved_registers); index++)
        search->roots->registers[index] = _Unwind_GetGR(context, preserved_registers[index]);
    return _URC_END_OF_STACK;
}

void smpi_add_stack(struct smpi_roots *roots, uintptr_t pointer)
{
    for (const struct smpi_range *range = roots->readable.items; range < roots->readable.items + roots->readable.count; range++)
        if (range->start <= pointer && pointer < range->end)
            smpi_ranges_add(&roots->roots, pointer, range->end, SMPI_ROOT_OF_PROGRAM);
}

void smpi_find_roots(struct smpi_roots *roots, int is_exit)
{
    *roots = (struct smpi_roots){0};
    /* The loader's lock comes before ours, since a thread may allocate while it holds that one. */
    smpi_busy++;
    struct exits_caller search = {roots, (uintptr_t)SMPI_NEXT(exit), (uintptr_t)SMPI_CALLER, 0};
    dl_iterate_phdr(add_module, &roots->roots);
    if (is_exit)
        _Unwind_Backtrace(find_exits_caller, &search);
    smpi_busy--;
    smpi_lock();
    if (!read_mappings(roots))
        smpi_header->unchecked |= 1 << SMPI_UNCHECKED_NO_PROC;
    leave_out_last_remainder(roots);
    if (!is_exit)
        return;
    uintptr_t *more = roots->registers + SMPI_LENGTH(preserved_registers);
    more[0] = (uintptr_t)stdin, more[1] = (uintptr_t)stdout, more[2] = (uintptr_t)stderr;
    smpi_ranges_add(&roots->roots, (uintptr_t)roots->registers, (uintptr_t)(more + 3), SMPI_ROOT_OF_PROGRAM);
    smpi_ranges_add(&roots->roots, pthread_self(), pthread_self() + THREAD_DESCRIPTOR_BYTES, SMPI_ROOT_OF_PROGRAM);
    smpi_ranges_add(&roots->roots, pthread_self(), pthread_self() + THREAD_DESCRIPTOR_BYTES, SMPI_ROOT_OF_SYSTEM);
    smpi_add_stack(roots, search.stack_pointer);
    for (size_t index = 0; index < smpi_mappings.count; index++)
        smpi_ranges_add(&roots->roots, smpi_mappings.items[index].start, smpi_mappings.items[index].end, SMPI_ROOT_OF_PROGRAM);
    smpi_stop_threads(roots);
}

void smpi_release_roots(struct smpi_roots *roots)
{
    smpi_resume_threads();
    smpi_unlock();
    const struct smpi_ranges *lists[] = {&roots->roots, &roots->readable, &roots->anonymous};
    for (size_t index = 0; index < SMPI_LENGTH(lists); index++)
        smpi_release_pages(lists[index]->items, lists[index]->capacity * sizeof(struct smpi_range));
}

void smpi_note_locals(const uintptr_t *caller)
{
    /* The kernel puts the program's name at the top of the first thread's stack. Deep stacks are no main program's. */
    enum { DEEPEST_BYTES = 8 << 20 };
    const uintptr_t *top = (const uintptr_t *)(getauxval(AT_EXECFN) & ~(uintptr_t)7);
    if ((uintptr_t)top - (uintptr_t)caller > DEEPEST_BYTES)
        return;
    smpi_lock();
    for (const uintptr_t *word = caller; word < top; word++) {
        struct smpi_block *block = *word + 1 > 1 ? smpi_block_at(*word) : NULL;
        if (block)
            block->was_local_at_finalize = 1;
    }
    smpi_unlock();
}
