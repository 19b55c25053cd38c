/* Counts the program's heap blocks by standing in front of the allocator.
 *
 * `new`, `strdup` and Fortran's `allocate` all end in these functions. */
#define _GNU_SOURCE
#include "track.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

extern void __libc_freeres(void);
/* __gnu_cxx::__freeres, if the program has a C++ library. */
extern void _ZN9__gnu_cxx9__freeresEv(void) __attribute__((weak));

static struct smpi_map blocks;
static int counting;

/* The allocator behind this one, which need not be libc's. */
static struct {
    void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t), *(*valloc)(size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
} next;

/* False only for an allocation made by `dlsym` itself, which copes with being refused. */
static int find_allocator(void)
{
    static int searching;
    if (__builtin_expect(next.free != NULL, 1))
        return 1;
    if (searching)
        return 0;
    searching = 1;
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.valloc = dlsym(RTLD_NEXT, "valloc");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    next.free = dlsym(RTLD_NEXT, "free");
    return 1;
}

static void remember(void *block, struct smpi_tally *tally, size_t bytes)
{
    struct smpi_slot *slot = smpi_map_add(&blocks, (uintptr_t)block);
    if (!slot)
        return;
    /* The allocator has reused the address, so the old block was freed by a way that we do not see. */
    if (slot->pointer)
        smpi_tally_add(slot->pointer, -1, -slot->number);
    slot->pointer = tally;
    slot->number = bytes;
    smpi_tally_add(tally, 1, bytes);
}

static void *count(void *block, size_t bytes, const char *call, const void *caller)
{
    /* The executable runs inside MPI only as a callback, whose blocks are the program's. */
    if (!block || !counting || !smpi_recording || (smpi_inside && !smpi_is_in_executable(caller)))
        return block;
    uint32_t stack = smpi_stack_here();
    smpi_lock();
    remember(block, smpi_tally_of(SMPI_HEAP_BLOCKS, SMPI_MEMORY, call, stack), bytes);
    smpi_unlock();
    return block;
}

/* Returns what was known of the block. It must come before the real free, after which another
 * thread may be given the same address. */
static struct smpi_slot forget(void *block)
{
    struct smpi_slot known = {0};
    if (!block || !smpi_recording || !__atomic_load_n(&blocks.count, __ATOMIC_RELAXED))
        return known;
    smpi_lock();
    struct smpi_slot *slot = smpi_map_find(&blocks, (uintptr_t)block);
    if (slot) {
        known = *slot;
        smpi_tally_add(known.pointer, -1, -known.number);
        smpi_map_remove(&blocks, slot);
    }
    smpi_unlock();
    return known;
}

#define ALLOCATE(function, bytes, ...) \
    (find_allocator() ? count(next.function(__VA_ARGS__), bytes, #function, __builtin_return_address(0)) : NULL)

SMPI_EXPORT void *malloc(size_t bytes)
{
    return ALLOCATE(malloc, bytes, bytes);
}

SMPI_EXPORT void *calloc(size_t items, size_t bytes)
{
    return ALLOCATE(calloc, items * bytes, items, bytes);
}

SMPI_EXPORT void *memalign(size_t alignment, size_t bytes)
{
    return ALLOCATE(memalign, bytes, alignment, bytes);
}

SMPI_EXPORT void *aligned_alloc(size_t alignment, size_t bytes)
{
    return ALLOCATE(aligned_alloc, bytes, alignment, bytes);
}

SMPI_EXPORT void *valloc(size_t bytes)
{
    return ALLOCATE(valloc, bytes, bytes);
}

SMPI_EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    int error = find_allocator() ? next.posix_memalign(block, alignment, bytes) : ENOMEM;
    if (!error)
        count(*block, bytes, "posix_memalign", __builtin_return_address(0));
    return error;
}

SMPI_EXPORT void *realloc(void *old, size_t bytes)
{
    struct smpi_slot known = forget(old);
    void *block = ALLOCATE(realloc, bytes, old, bytes);
    if (!block && bytes && known.key) {
        smpi_lock();
        remember((void *)known.key, known.pointer, known.number);
        smpi_unlock();
    }
    return block;
}

SMPI_EXPORT void free(void *block)
{
    forget(block);
    if (find_allocator())
        next.free(block);
}

struct thread_start {
    void *(*function)(void *), *argument;
};

static void *start_inside(void *data)
{
    struct thread_start start = *(struct thread_start *)data;
    smpi_inside = 1;
    free(data);
    return start.function(start.argument);
}

/* A thread that MPI starts is MPI's for life. */
SMPI_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)
{
    __typeof__(pthread_create) *next_create = dlsym(RTLD_NEXT, "pthread_create");
    if (!smpi_inside)
        return next_create(thread, attributes, function, argument);
    struct thread_start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct thread_start){function, argument};
    int error = next_create(thread, attributes, start_inside, start);
    if (error)
        free(start);
    return error;
}

static int is_only_thread(void)
{
    struct stat threads;
    return !stat("/proc/self/task", &threads) && threads.st_nlink == 3;
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    smpi_record_ending(SMPI_EXITS, status & 0xff);
    /* Releasing libc's caches would pull them from under any other thread. */
    if (counting && smpi_recording && is_only_thread()) {
        if (_ZN9__gnu_cxx9__freeresEv)
            _ZN9__gnu_cxx9__freeresEv();
        __libc_freeres();
        smpi_header->libc_released = 1;
    }
    smpi_header->exited = 1;
}

void smpi_heap_ignore(void)
{
    counting = 0;
}

__attribute__((constructor(102))) static void start_counting(void)
{
    /* Registered before the program's handlers and for no module, it runs after every destructor. */
    on_exit(at_exit, NULL);
    counting = 1;
}
