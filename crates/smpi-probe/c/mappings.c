/* The anonymous mappings that the program makes for itself, which are roots of the scan. */
#include "heap.h"
#include "process.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An MPI finds these functions with `dlsym` and patches their code, to learn when registered memory goes. It has to
 * find libc's. So ours have libc's version but are not the default, which calls bind to and `dlsym` passes over. */
#ifdef __x86_64__
#define VERSION "@GLIBC_2.2.5"
#else
#define VERSION "@GLIBC_2.17"
#endif
#if __has_attribute(symver)
#define FOR_CALLS_OF(name) SMPI_EXPORT __attribute__((symver(#name VERSION)))
#else
#define FOR_CALLS_OF(name) \
    __asm__(".symver smpi_" #name ", " #name VERSION); \
    SMPI_EXPORT
#endif

static void forget_mapping(uintptr_t start, uintptr_t end)
{
    for (size_t index = smpi_mappings.count; index--;) {
        struct smpi_range known = smpi_mappings.items[index];
        if (known.end <= start || end <= known.start)
            continue;
        smpi_mappings.items[index] = smpi_mappings.items[--smpi_mappings.count];
        smpi_ranges_add(&smpi_mappings, known.start, start, known.sort);
        smpi_ranges_add(&smpi_mappings, end, known.end, known.sort);
    }
}

/* A pool that a program maps for itself may hold the only pointer to a block. An allocator's holds stale ones. */
static void *note_mapping(void *pages, size_t bytes, int flags, const uintptr_t *caller)
{
    if (smpi_is_meter && pages != MAP_FAILED)
        return smpi_meter_map(pages, bytes, caller), pages;
    if (pages == MAP_FAILED || !smpi_recording || smpi_busy || smpi_started_late || !(flags & MAP_ANONYMOUS))
        return pages;
    struct smpi_site site = smpi_lock_at_site(caller);
    if (flags & MAP_FIXED)
        forget_mapping((uintptr_t)pages, (uintptr_t)pages + bytes);
    if (!site.is_mpis_work && site.maker != SMPI_LAYER_ALLOCATOR)
        smpi_ranges_add(&smpi_mappings, (uintptr_t)pages, (uintptr_t)pages + bytes, SMPI_ROOT_OF_PROGRAM);
    smpi_unlock();
    return pages;
}

/* An allocator maps its first pages from within `dlsym`, which cannot be asked again then. */
#define BEHIND(function, number, ...) \
    (smpi_has_found_allocator() && !smpi_busy ? (uintptr_t)SMPI_NEXT(function)(__VA_ARGS__) : (uintptr_t)syscall(number, __VA_ARGS__))

FOR_CALLS_OF(mmap) void *smpi_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    void *pages = (void *)BEHIND(mmap, SYS_mmap, address, bytes, protection, flags, file, offset);
    void *volatile noted = note_mapping(pages, bytes, flags, SMPI_CALLER);
    return noted;
}

FOR_CALLS_OF(mmap64) void *smpi_mmap64(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    return smpi_mmap(address, bytes, protection, flags, file, offset);
}

FOR_CALLS_OF(munmap) int smpi_munmap(void *pages, size_t bytes)
{
    if (smpi_is_meter)
        smpi_meter_unmap(pages, bytes);
    if (smpi_recording && smpi_mappings.count) {
        smpi_lock();
        forget_mapping((uintptr_t)pages, (uintptr_t)pages + bytes);
        smpi_unlock();
    }
    return BEHIND(munmap, SYS_munmap, pages, bytes);
}

/* Only a meter has a use for the rest. */

FOR_CALLS_OF(mremap) void *smpi_mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    void *volatile pages = (void *)BEHIND(mremap, SYS_mremap, old, old_bytes, bytes, flags, wanted);
    if (smpi_is_meter && pages != MAP_FAILED) {
        smpi_meter_unmap(old, old_bytes);
        smpi_meter_map(pages, bytes, SMPI_CALLER);
    }
    return pages;
}

FOR_CALLS_OF(shmat) void *smpi_shmat(int segment, const void *address, int flags)
{
    void *volatile pages = SMPI_NEXT(shmat)(segment, address, flags);
    struct shmid_ds facts;
    if (smpi_is_meter && pages != MAP_FAILED && !shmctl(segment, IPC_STAT, &facts))
        smpi_meter_map(pages, facts.shm_segsz, SMPI_CALLER);
    return pages;
}

FOR_CALLS_OF(shmdt) int smpi_shmdt(const void *pages)
{
    if (smpi_is_meter)
        smpi_meter_unmap(pages, smpi_meter_mapped_bytes(pages));
    return SMPI_NEXT(shmdt)(pages);
}
