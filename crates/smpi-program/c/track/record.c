/* The record: a header and a list of entries that only grows, in a mapped file. */
#define _GNU_SOURCE
#include "track.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Address space only: pages and disk blocks are taken as entries are added. */
#define LARGEST_RECORD ((size_t)256 << 20)
#define GROWTH_UNIT ((size_t)16 << 10)
#define MAGIC 0x3143455249504d53 /* "SMPIREC1" */

SMPI_THREAD_LOCAL int smpi_inside;
static struct smpi_header header_without_record;
struct smpi_header *smpi_header = &header_without_record;
int smpi_recording;

static int locked;
static char file_path[PATH_MAX];
static size_t file_bytes;
static struct smpi_map tallies;

void smpi_lock(void)
{
    while (__atomic_exchange_n(&locked, 1, __ATOMIC_ACQUIRE))
        for (int spins = 0; __atomic_load_n(&locked, __ATOMIC_RELAXED); spins++)
            if (spins > 200)
                sched_yield();
}

void smpi_unlock(void)
{
    __atomic_store_n(&locked, 0, __ATOMIC_RELEASE);
}

static void leave_record_to_parent(void)
{
    smpi_recording = 0;
    smpi_header = &header_without_record;
    locked = 0;
}

__attribute__((constructor(101))) static void start_recording(void)
{
    void *pages = mmap(NULL, LARGEST_RECORD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return;
    smpi_header = pages;
    smpi_header->magic = MAGIC;
    smpi_header->used_words = sizeof *smpi_header / 8;
    pthread_atfork(NULL, NULL, leave_record_to_parent);
    smpi_recording = 1;
}

/* Disk blocks are claimed ahead, since a store to a mapped page without one kills the process. */
static int extend_file(int file, size_t needed)
{
    size_t bytes = (needed + needed / 4 + GROWTH_UNIT) / GROWTH_UNIT * GROWTH_UNIT;
    int error;
    while ((error = posix_fallocate(file, file_bytes, bytes - file_bytes)) == EINTR)
        ;
    if (!error)
        file_bytes = bytes;
    return error;
}

static int move_into(int file)
{
    size_t used = smpi_header->used_words * 8;
    int error = extend_file(file, used);
    for (size_t done = 0; !error && done < used;) {
        ssize_t written = pwrite(file, (char *)smpi_header + done, used - done, done);
        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            error = errno;
    }
    if (!error && mmap(smpi_header, LARGEST_RECORD, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        error = errno;
    return error;
}

int smpi_record_open(const char *path)
{
    if (!smpi_recording)
        return ENOMEM;
    if (strlen(path) >= sizeof file_path)
        return ENAMETOOLONG;
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return errno;
    smpi_lock();
    int error = move_into(file);
    if (error)
        unlink(path);
    else
        strcpy(file_path, path);
    smpi_unlock();
    close(file);
    return error;
}

static int make_room(size_t needed)
{
    if (needed > LARGEST_RECORD)
        return EFBIG;
    if (!file_path[0] || needed <= file_bytes)
        return 0;
    int saved = errno, file = open(file_path, O_RDWR | O_CLOEXEC);
    int error = file < 0 ? errno : extend_file(file, needed);
    if (file >= 0)
        close(file);
    errno = saved;
    return error;
}

uint32_t smpi_record_append(enum smpi_entry sort, const void *entry, size_t bytes)
{
    uint64_t offset = smpi_header->used_words, words = (bytes + 7) / 8;
    if (!smpi_header->lost)
        smpi_header->lost = make_room((offset + words) * 8);
    if (smpi_header->lost)
        return 0;
    uint64_t *start = (uint64_t *)smpi_header + offset;
    memcpy(start, entry, bytes);
    *start = words << 8 | sort;
    /* Last, so that a reader or a kill never meets half an entry. */
    __atomic_store_n(&smpi_header->used_words, offset + words, __ATOMIC_RELEASE);
    return offset;
}

struct smpi_tally *smpi_tally_of(enum smpi_counted counted, enum smpi_kind kind, const char *call, uint32_t stack)
{
    static struct smpi_tally unrecorded;
    uint64_t key = smpi_mix(smpi_mix(0, (uintptr_t)call), (uint64_t)stack << 16 | counted << 8 | kind) | 1;
    struct smpi_slot *slot = smpi_map_add(&tallies, key);
    if (slot && !slot->pointer) {
        struct smpi_tally tally = {.counted = counted, .kind = kind, .stack = stack};
        strncpy(tally.call, call, sizeof tally.call - 1);
        uint32_t offset = smpi_record_append(SMPI_TALLY_ENTRY, &tally, sizeof tally);
        slot->pointer = offset ? (void *)((uint64_t *)smpi_header + offset) : &unrecorded;
    }
    return slot ? slot->pointer : &unrecorded;
}

void smpi_record_ending(enum smpi_ending ending, int code)
{
    /* A runtime may catch a fault and carry on, so a later exit has the last word on a crash. */
    if (smpi_header->ending && !(smpi_header->ending == SMPI_CRASHES && ending == SMPI_EXITS && !code))
        return;
    smpi_header->ending_code = code;
    smpi_header->ending = ending;
    /* A signal may have come while this very thread held the lock. */
    if (smpi_header->phase != SMPI_STARTING && !__atomic_load_n(&locked, __ATOMIC_RELAXED))
        smpi_header->ending_stack = smpi_stack_here();
}

static int is_communicating;

void smpi_communication_started(void)
{
    __atomic_store_n(&is_communicating, 1, __ATOMIC_RELAXED);
}

/* Threads that race here may make one step of two, which growth does not mind. */
void smpi_communication_completed(void)
{
    if (!__atomic_load_n(&is_communicating, __ATOMIC_RELAXED))
        return;
    __atomic_store_n(&is_communicating, 0, __ATOMIC_RELAXED);
    __atomic_add_fetch(&smpi_header->steps, 1, __ATOMIC_RELAXED);
}

/* The twin of `Series::hold`: the count has been what it is since the series was last extended. */
static void extend_series(struct smpi_tally *tally, uint64_t steps)
{
    uint32_t *floors = tally->floors, live = tally->live > UINT32_MAX ? UINT32_MAX : tally->live;
    while (tally->series_steps < steps) {
        uint64_t point = tally->series_steps >> tally->series_shift;
        if (point == SMPI_SERIES_POINTS) {
            for (int index = 0; index < SMPI_SERIES_POINTS / 2; index++)
                floors[index] = floors[2 * index] < floors[2 * index + 1] ? floors[2 * index] : floors[2 * index + 1];
            tally->series_shift++;
            continue;
        }
        if (point << tally->series_shift == tally->series_steps || live < floors[point])
            floors[point] = live;
        uint64_t end = (point + 1) << tally->series_shift;
        tally->series_steps = end < steps ? end : steps;
    }
}

void smpi_tally_add(struct smpi_tally *tally, int64_t objects, int64_t bytes)
{
    extend_series(tally, __atomic_load_n(&smpi_header->steps, __ATOMIC_RELAXED));
    tally->live += objects;
    tally->bytes += bytes;
}
