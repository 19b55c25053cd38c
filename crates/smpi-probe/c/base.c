/* The lock, pages and pools of `base.h`. */
#include "record.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { POOL_BYTES = 4 << 10, FEWEST_ITEMS = 16, SMALL_BYTES = 16 << 10, HUGE_BYTES = 16 << 20, SPINS = 200 };

int smpi_is_locked;
SMPI_THREAD_LOCAL int smpi_busy;
SMPI_THREAD_LOCAL volatile int smpi_wants_lock;

SMPI_SELDOM void smpi_wait_for_lock(void)
{
    do {
        for (int spins = 0; __atomic_load_n(&smpi_is_locked, __ATOMIC_RELAXED); spins++)
            if (spins > SPINS)
                sched_yield();
    } while (__atomic_exchange_n(&smpi_is_locked, 1, __ATOMIC_ACQUIRE));
}

/* By system call, since the probe and some MPIs stand in front of `mmap`. */
SMPI_SELDOM void *smpi_pages(size_t bytes)
{
    int saved = errno;
    /* A page that is read before it is written would take two faults. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (bytes && bytes <= SMALL_BYTES ? MAP_POPULATE : 0);
    void *pages = (void *)syscall(SYS_mmap, NULL, bytes + !bytes, PROT_READ | PROT_WRITE, flags, -1, 0L);
    /* A large table is read at random, and would miss in the TLB every time. */
    if (pages != MAP_FAILED && bytes >= HUGE_BYTES)
        syscall(SYS_madvise, pages, bytes, MADV_HUGEPAGE);
    errno = saved;
    if (pages != MAP_FAILED)
        return pages;
    smpi_header->error = ENOMEM;
    return NULL;
}

SMPI_SELDOM void smpi_release_pages(void *pages, size_t bytes)
{
    if (pages)
        syscall(SYS_munmap, pages, bytes + !bytes);
}

SMPI_SELDOM static int refill(struct smpi_pool *pool)
{
    size_t bytes = pool->item_bytes * FEWEST_ITEMS > POOL_BYTES ? pool->item_bytes * FEWEST_ITEMS : POOL_BYTES;
    char *items = smpi_pages(bytes);
    for (size_t offset = 0; items && offset + pool->item_bytes <= bytes; offset += pool->item_bytes)
        smpi_pool_give(pool, items + offset);
    return items != NULL;
}

void *smpi_pool_take(struct smpi_pool *pool)
{
    if (!pool->spare && !refill(pool))
        return NULL;
    void **item = pool->spare;
    pool->spare = *item;
    return item;
}

void smpi_pool_give(struct smpi_pool *pool, void *item)
{
    *(void **)item = pool->spare;
    pool->spare = item;
}
