/* Stands in front of every way to take memory: C's allocator, C++'s operators and streams. */
#include "facts.h"
#include "faults.h"
#include "heap.h"
#include "process.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So much of a new block is cleared, since the pointers of its last owner would keep lost blocks reachable. */
enum { CLEARED_BYTES = 4096 };

/* The allocator behind this one, which need not be libc's. */
static struct {
    void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t), *(*valloc)(size_t), *(*pvalloc)(size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
} next;

/* False only for an allocation made by `dlsym` itself, which copes with being refused. */
__attribute__((noinline)) static int find_allocator(void)
{
    static int is_searching;
    if (is_searching)
        return 0;
    is_searching = 1;
    smpi_in_allocator = next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.valloc = dlsym(RTLD_NEXT, "valloc");
    next.pvalloc = dlsym(RTLD_NEXT, "pvalloc");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    next.free = dlsym(RTLD_NEXT, "free");
    /* The constructors of libraries run before ours, and their blocks may come to hold the program's. */
    smpi_start();
    return 1;
}

static inline int has_allocator(void)
{
    return __builtin_expect(next.free != NULL, 1) || find_allocator();
}

int smpi_has_found_allocator(void)
{
    return next.free != NULL;
}

static inline void *cleared(void *block, size_t from, size_t bytes)
{
    if (block && smpi_recording && from < bytes)
        memset((char *)block + from, 0, bytes - from < CLEARED_BYTES ? bytes - from : CLEARED_BYTES);
    return block;
}

/* The empty statement keeps the count from being a tail call, which would give up the frame that it walks from. */
#define COUNTED(block, bytes, call) \
    ({ \
        void *counted = smpi_count_block(block, bytes, call, SMPI_CALLER); \
        __asm__ volatile(""); \
        counted; \
    })

/* Under a sweep, raises `bytes` so that the allocator itself refuses them. */
#define PERHAPS_FAIL(bytes, call) \
    (void)(__builtin_expect(smpi_has_faults, 0) && (bytes = smpi_bytes_or_too_many(bytes, call, SMPI_CALLER)))

#define ALLOCATE(function, bytes, ...) \
    (PERHAPS_FAIL(bytes, #function), has_allocator() ? COUNTED(cleared(next.function(__VA_ARGS__), 0, bytes), bytes, #function) : NULL)

/* With nothing to count, a tail call shows the real caller. LeakSanitizer excuses the loader's blocks by that. */
#define PASS_ON_UNLESS_RECORDING(function, ...) \
    if (has_allocator() && __builtin_expect(!smpi_recording, 0)) \
    return next.function(__VA_ARGS__)

SMPI_EXPORT void *malloc(size_t bytes)
{
    PASS_ON_UNLESS_RECORDING(malloc, bytes);
    return ALLOCATE(malloc, bytes, bytes);
}

SMPI_EXPORT void *calloc(size_t items, size_t bytes)
{
    PASS_ON_UNLESS_RECORDING(calloc, items, bytes);
    PERHAPS_FAIL(bytes, "calloc");
    return has_allocator() ? COUNTED(next.calloc(items, bytes), items * bytes, "calloc") : NULL;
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

SMPI_EXPORT void *pvalloc(size_t bytes)
{
    return ALLOCATE(pvalloc, bytes, bytes);
}

SMPI_EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    PERHAPS_FAIL(bytes, "posix_memalign");
    int error = has_allocator() ? next.posix_memalign(block, alignment, bytes) : ENOMEM;
    if (!error)
        COUNTED(cleared(*block, 0, bytes), bytes, "posix_memalign");
    return error;
}

SMPI_EXPORT void *realloc(void *old, size_t bytes)
{
    PASS_ON_UNLESS_RECORDING(realloc, old, bytes);
    if (!has_allocator())
        return NULL;
    PERHAPS_FAIL(bytes, "realloc");
    struct smpi_block known = {0};
    smpi_forget_block(old, &known);
    /* A program may have used all that `malloc_usable_size` gave it, so only a new block can be cleared. */
    void *block = COUNTED(cleared(next.realloc(old, bytes), old ? bytes : 0, bytes), bytes, "realloc");
    if (!block && bytes && known.key)
        smpi_restore_block(known);
    else if (known.key)
        smpi_note_reallocation(block, &known);
    if (smpi_pending_count && known.key && block && smpi_disguise((uintptr_t)block) != known.key)
        smpi_note_freed_memory(smpi_disguise(known.key), known.bytes);
    return block;
}

SMPI_EXPORT void free(void *block)
{
    size_t bytes = smpi_forget_block(block, NULL);
    if (smpi_pending_count && bytes)
        smpi_note_freed_memory((uintptr_t)block, bytes);
    /* After a late start, the scan cannot tell free memory from blocks that were never counted, and reads both. */
    if (smpi_started_late)
        cleared(block, 0, bytes);
    if (has_allocator())
        next.free(block);
}

/* The C++ library's operators end in the functions above, or in the program's own. An allocator's do not. */
struct operator {
    void *function;
    int is_allocators;
};

static inline struct operator operator_behind(struct operator *known, const char *symbol)
{
    if (__builtin_expect(!__atomic_load_n(&known->function, __ATOMIC_ACQUIRE), 0)) {
        void *function = smpi_find_symbol(symbol);
        known->is_allocators = has_allocator() && smpi_layer_at(function) == SMPI_LAYER_ALLOCATOR;
        __atomic_store_n(&known->function, function, __ATOMIC_RELEASE);
    }
    return *known;
}

/* Their other arguments, if they have any, are a size, an alignment or a reference, and pass in registers. */
#define NEW(symbol) \
    SMPI_EXPORT void *symbol(size_t bytes, uintptr_t second, uintptr_t third) \
    { \
        static struct operator known; \
        struct operator behind = operator_behind(&known, #symbol); \
        __typeof__(&symbol) function = behind.function; \
        if (!behind.is_allocators) \
            return function(bytes, second, third); \
        PERHAPS_FAIL(bytes, "new"); \
        return COUNTED(cleared(function(bytes, second, third), 0, bytes), bytes, "new"); \
    }

#define DELETE(symbol) \
    SMPI_EXPORT void symbol(void *block, uintptr_t second, uintptr_t third) \
    { \
        static struct operator known; \
        struct operator behind = operator_behind(&known, #symbol); \
        if (behind.is_allocators) \
            smpi_forget_block(block, NULL); \
        ((__typeof__(&symbol))behind.function)(block, second, third); \
    }

#define FORMS(MAKE, start) MAKE(start) MAKE(start##St11align_val_t)
#define NOTHROW_FORMS(MAKE, start) MAKE(start##RKSt9nothrow_t) MAKE(start##St11align_val_tRKSt9nothrow_t)

FORMS(NEW, _Znwm)
FORMS(NEW, _Znam)
NOTHROW_FORMS(NEW, _Znwm)
NOTHROW_FORMS(NEW, _Znam)
FORMS(DELETE, _ZdlPv)
FORMS(DELETE, _ZdaPv)
FORMS(DELETE, _ZdlPvm)
FORMS(DELETE, _ZdaPvm)
NOTHROW_FORMS(DELETE, _ZdlPv)
NOTHROW_FORMS(DELETE, _ZdaPv)

/* libc lists every open stream, so the scan has to know which blocks not to reach through that list. */
static FILE *as_stream(FILE *stream)
{
    if (stream && smpi_recording) {
        smpi_lock();
        struct smpi_block *block = smpi_block_at((uintptr_t)stream);
        if (block)
            block->is_stream = 1;
        smpi_unlock();
    }
    return stream;
}

#define OPENER(function, parameters, ...) \
    SMPI_EXPORT FILE *function parameters \
    { \
        return as_stream(SMPI_NEXT(function)(__VA_ARGS__)); \
    }

OPENER(fopen, (const char *path, const char *mode), path, mode)
OPENER(fopen64, (const char *path, const char *mode), path, mode)
OPENER(fdopen, (int descriptor, const char *mode), descriptor, mode)
OPENER(popen, (const char *command, const char *mode), command, mode)
OPENER(fmemopen, (void *buffer, size_t bytes, const char *mode), buffer, bytes, mode)
OPENER(open_memstream, (char **buffer, size_t *bytes), buffer, bytes)
OPENER(tmpfile, (void), )
OPENER(tmpfile64, (void), )
