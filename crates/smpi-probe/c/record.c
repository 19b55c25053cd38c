/* The record: a header and a list of entries that only grows, in a mapped file. */
#include "faults.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Under `ulimit -v`, the record takes no more than one part in this many of the program's address space. */
enum { SHARE_OF_LIMIT = 16, GROWTH_UNIT = 16 << 10 };

static struct smpi_header header_without_record;
struct smpi_header *smpi_header = &header_without_record;
int smpi_recording, smpi_checks_misuse;

/* The address space that is set aside, and how much of it can be written. */
static size_t reserved_bytes, usable_bytes;
static char file_path[PATH_MAX];
static struct smpi_map texts;

static void leave_record_to_parent(void)
{
    /* A test framework may fork before each test, which then starts the MPI. Until then the child has its own copy. */
    if (!file_path[0] && smpi_header->phase == SMPI_PHASE_STARTING && !smpi_header->is_in_mpi && !smpi_is_locked)
        return;
    smpi_recording = 0;
    smpi_header = &header_without_record;
    file_path[0] = 0;
    smpi_is_locked = 0;
}

/* The tables may be half changed, so nothing more is counted. */
SMPI_SELDOM void smpi_stop_after_signal(void)
{
    smpi_header->unchecked |= 1 << SMPI_UNCHECKED_SIGNAL;
    smpi_recording = 0;
    smpi_unlock();
}

static size_t with_room_to_grow(size_t needed)
{
    size_t bytes = (needed + needed / 4 + GROWTH_UNIT) / GROWTH_UNIT * GROWTH_UNIT;
    return bytes < reserved_bytes ? bytes : reserved_bytes;
}

int smpi_record_start(void)
{
    struct rlimit limit;
    reserved_bytes = SMPI_LARGEST_RECORD;
    if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur / SHARE_OF_LIMIT < reserved_bytes)
        reserved_bytes = limit.rlim_cur / SHARE_OF_LIMIT / GROWTH_UNIT * GROWTH_UNIT;
    void *pages = (void *)syscall(SYS_mmap, NULL, reserved_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    usable_bytes = with_room_to_grow(sizeof *smpi_header);
    if (pages == MAP_FAILED || mprotect(pages, usable_bytes, PROT_READ | PROT_WRITE))
        return errno;
    smpi_header = pages;
    smpi_header->magic = SMPI_MAGIC;
    smpi_header->header_words = smpi_header->used_words = sizeof *smpi_header / 8;
    smpi_header->largest_bytes = reserved_bytes;
    pthread_atfork(NULL, NULL, leave_record_to_parent);
    smpi_join_sweep();
    smpi_checks_misuse = !getenv(SMPI_NO_MISUSE_VARIABLE);
    smpi_header->unchecked |= !smpi_checks_misuse << SMPI_UNCHECKED_MISUSE;
    smpi_recording = 1;
    return 0;
}

/* Disk blocks are claimed ahead, since a store to a mapped page without one kills the process. */
static int claim(int file, size_t bytes)
{
    int error;
    while ((error = posix_fallocate(file, 0, bytes)) == EINTR)
        ;
    return error;
}

int smpi_record_write(int file)
{
    size_t used = smpi_header->used_words * 8;
    int error = claim(file, usable_bytes);
    for (size_t done = 0; !error && done < used;) {
        ssize_t written = pwrite(file, (char *)smpi_header + done, used - done, done);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            error = errno;
    }
    return error;
}

static int move_into(int file)
{
    int error = smpi_record_write(file);
    if (!error && syscall(SYS_mmap, smpi_header, reserved_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0L) == -1)
        error = errno;
    return error;
}

int smpi_record_open(const char *path)
{
    if (!smpi_recording)
        return ENOMEM;
    /* Under another name until it is whole, since the rank may be killed at any moment. */
    char unfinished[PATH_MAX];
    if (snprintf(unfinished, sizeof unfinished, "%s.new", path) >= (int)sizeof unfinished)
        return ENAMETOOLONG;
    int file = open(unfinished, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;
    smpi_lock();
    int error = move_into(file);
    if (!error && rename(unfinished, path))
        error = errno;
    if (error)
        unlink(unfinished);
    else
        strcpy(file_path, path);
    smpi_unlock();
    close(file);
    return error;
}

int smpi_record_is_open(void)
{
    return file_path[0];
}

static int extend(size_t bytes)
{
    if (!file_path[0])
        return mprotect(smpi_header, bytes, PROT_READ | PROT_WRITE) ? errno : 0;
    /* By system call, since a thread can be cancelled in libc's, and this one has the lock. */
    int file = syscall(SYS_openat, AT_FDCWD, file_path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = claim(file, bytes);
    syscall(SYS_close, file);
    return error;
}

static int make_room(size_t needed)
{
    if (needed <= usable_bytes)
        return 0;
    if (needed > reserved_bytes)
        return EFBIG;
    int saved = errno, error = extend(with_room_to_grow(needed));
    if (!error)
        usable_bytes = with_room_to_grow(needed);
    errno = saved;
    return error;
}

SMPI_SELDOM void *smpi_record_append(enum smpi_sort sort, const void *head, size_t head_bytes, const void *tail, size_t tail_bytes)
{
    uint64_t offset = smpi_header->used_words, words = 1 + (head_bytes + tail_bytes + 7) / 8;
    if (!smpi_header->error)
        smpi_header->error = make_room((offset + words) * 8);
    if (smpi_header->error)
        return NULL;
    uint64_t *entry = (uint64_t *)smpi_header + offset + 1;
    entry[-1] = words << 16 | head_bytes / 8 << 8 | sort;
    if (head_bytes)
        memcpy(entry, head, head_bytes);
    if (tail_bytes)
        memcpy((char *)entry + head_bytes, tail, tail_bytes);
    /* Last, so that a reader or a kill never meets half an entry. */
    __atomic_store_n(&smpi_header->used_words, offset + words, __ATOMIC_RELEASE);
    return entry;
}

SMPI_SELDOM uint32_t smpi_record_text(const char *literal)
{
    struct smpi_slot *slot = smpi_map_add(&texts, (uintptr_t)literal);
    if (slot && !slot->pointer)
        slot->pointer = smpi_record_append(SMPI_SORT_TEXT, NULL, 0, literal, strlen(literal));
    return slot ? smpi_number_of(slot->pointer) : 0;
}
