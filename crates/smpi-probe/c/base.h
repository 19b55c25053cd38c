/* What every part of the probe needs: its one lock, and memory that does not come from the heap that it watches. */
#ifndef SMPI_BASE_H
#define SMPI_BASE_H

#include <stddef.h>
#include <stdint.h>

#define SMPI_EXPORT __attribute__((visibility("default")))
#define SMPI_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define SMPI_LENGTH(array) (sizeof(array) / sizeof *(array))

/* An optimised build gives frequent calls a copy of all that they run through, in which the table's facts are constants.
 * What is seldom run stays out of those copies. */
#ifdef SMPI_SPECIALIZES
#define SMPI_FREQUENT __attribute__((flatten, noinline))
#else
#define SMPI_FREQUENT __attribute__((noinline))
#endif
#define SMPI_SELDOM __attribute__((noinline))

/* From glibc 2.32 on. */
extern char __libc_single_threaded __attribute__((weak));

#pragma GCC visibility push(hidden)

/* One lock guards the record and every table. Never allocate, unwind or call MPI while holding it. */
extern int smpi_is_locked;
extern SMPI_THREAD_LOCAL volatile int smpi_wants_lock;
void smpi_wait_for_lock(void);

static inline void smpi_lock(void)
{
    smpi_wants_lock = 1;
    if (&__libc_single_threaded && __libc_single_threaded)
        __atomic_store_n(&smpi_is_locked, 1, __ATOMIC_RELAXED);
    else if (__builtin_expect(__atomic_exchange_n(&smpi_is_locked, 1, __ATOMIC_ACQUIRE), 0))
        smpi_wait_for_lock();
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline void smpi_unlock(void)
{
    __atomic_store_n(&smpi_is_locked, 0, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    smpi_wants_lock = 0;
}

/* Raised while the probe itself calls a library, whose allocations are then not counted. */
extern SMPI_THREAD_LOCAL int smpi_busy;

/* Zeroed pages. Out of memory, it marks the record as incomplete and gives NULL. */
void *smpi_pages(size_t bytes);
void smpi_release_pages(void *pages, size_t bytes);

/* Items of one size, which is at least that of a pointer. Both functions need the lock. */
struct smpi_pool {
    size_t item_bytes;
    void *spare;
};
void *smpi_pool_take(struct smpi_pool *pool);
void smpi_pool_give(struct smpi_pool *pool, void *item);

/* A hash table whose size follows its contents. Zeroed, it is empty. No key is 0. Adding or removing moves the slots. */
struct smpi_slot {
    uint64_t key;
    union {
        void *pointer;
        uint64_t words[2];
    };
};
struct smpi_map {
    struct smpi_slot *slots;
    size_t capacity, count;
    size_t most; /* the count at which it grows */
    int shift;   /* that takes a hash to a slot */
};
struct smpi_slot *smpi_map_find(const struct smpi_map *map, uint64_t key);
/* The key's slot, zeroed if it is new. NULL if memory has run out. */
struct smpi_slot *smpi_map_add(struct smpi_map *map, uint64_t key);
void smpi_map_remove(struct smpi_map *map, struct smpi_slot *slot);

/* Items of one size, by key. All of it needs the lock. */
struct smpi_store {
    struct smpi_map map;
    struct smpi_pool pool;
};
void *smpi_store_find(const struct smpi_store *store, uint64_t key);
/* The key's item, which holds anything if it is new. NULL if memory has run out. */
void *smpi_store_add(struct smpi_store *store, uint64_t key);
void smpi_store_remove(struct smpi_store *store, uint64_t key);

#define SMPI_EACH_SLOT(slot, map) \
    for (struct smpi_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity; slot++) \
        if (slot->key)

static inline uint64_t smpi_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The probe stores addresses in disguise, so that a scan which meets its tables finds no pointer. Twice undoes it. */
static inline uint64_t smpi_disguise(uint64_t address)
{
    return ~address;
}

/* The definition of `name` behind the probe's own, even in a library that was loaded privately. NULL if none. */
void *smpi_find_symbol(const char *name);

static inline void *smpi_find_once(void **known, const char *name)
{
    void *found = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (__builtin_expect(!found, 0))
        __atomic_store_n(known, found = smpi_find_symbol(name), __ATOMIC_RELAXED);
    return found;
}

/* The function that the probe's `function` stands in front of. */
#define SMPI_NEXT(function) \
    ({ \
        static void *known; \
        (__typeof__(&function))smpi_find_once(&known, #function); \
    })

#pragma GCC visibility pop
#endif
