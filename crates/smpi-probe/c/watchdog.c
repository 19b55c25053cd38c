/* A thread that notices when its rank stays in one call, and says so in the record. It judges nothing: the watch reads
 * the records of all ranks, and may then tell this one to end. Both go through files, since they may share no node. */
#include "blocked.h"
#include "heap.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* After a while it looks less often, since each look at a blocked rank writes to a file system that many share. */
enum { QUICK_SECONDS = 16, SLOW_PERIOD = 4, LONGEST_SILENCE = 64, DEADLOCKED = 1 };

int smpi_has_watchdog;
static sem_t has_started;
static char blocked_path[PATH_MAX], order_path[PATH_MAX];

static int is_still_in(uint64_t turn)
{
    struct smpi_blocked *blocked = &smpi_header->blocked;
    return __atomic_load_n(&blocked->call, __ATOMIC_ACQUIRE) && __atomic_load_n(&blocked->turn, __ATOMIC_RELAXED) == turn;
}

static void obey_order(void)
{
    if (access(order_path, F_OK))
        return;
    if (!ftrylockfile(stdout))
        fflush(stdout);
    /* The launcher kills the other ranks, which should first have the time to do the same. */
    sleep(2);
    _exit(DEADLOCKED);
}

static void note_blocked(uint64_t turn, uint64_t seconds)
{
    struct smpi_blocked *blocked = &smpi_header->blocked;
    int is_first = seconds == SMPI_SECONDS_TO_BLOCK;
    if (is_first) {
        smpi_lock();
        if (is_still_in(turn))
            smpi_record_awaited();
        smpi_unlock();
        msync(smpi_header, smpi_header->used_words * 8, MS_SYNC);
    }
    blocked->seconds = seconds;
    __atomic_store_n(&blocked->watched_turn, turn, __ATOMIC_RELEASE);
    msync(smpi_header, sizeof *smpi_header, MS_SYNC);
    if (!(seconds & (seconds - 1)) || seconds % LONGEST_SILENCE == 0) {
        int file = open(blocked_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
        if (file >= 0)
            close(file);
    }
    obey_order();
}

static void *watch(void *unused)
{
    smpi_busy++;
    smpi_watchdog_thread = gettid();
    sem_post(&has_started);
    for (uint64_t turn = 0, seconds = 0; smpi_recording && smpi_header->phase != SMPI_PHASE_FINALIZED;) {
        unsigned period = seconds < QUICK_SECONDS ? 1 : SLOW_PERIOD;
        sleep(period);
        if (is_still_in(turn) && smpi_are_other_threads_at_rest(smpi_blocked_thread)) {
            seconds += period;
        } else {
            if (seconds >= SMPI_SECONDS_TO_BLOCK)
                smpi_header->blocked.watched_turn = 0;
            seconds = 0;
            turn = __atomic_load_n(&smpi_header->blocked.turn, __ATOMIC_RELAXED);
        }
        if (seconds >= SMPI_SECONDS_TO_BLOCK)
            note_blocked(turn, seconds);
    }
    smpi_busy--;
    return unused;
}

void smpi_start_watchdog(const char *folder, const char *path)
{
    int stem = strrchr(path, '.') - path;
    if (snprintf(blocked_path, sizeof blocked_path, "%s/%s", folder, SMPI_BLOCKED_FILE) >= PATH_MAX ||
        snprintf(order_path, sizeof order_path, "%.*s.%s", stem, path, SMPI_DEADLOCKED_EXTENSION) >= PATH_MAX)
        return;
    pthread_t thread;
    sigset_t all, before;
    sem_init(&has_started, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    smpi_busy++;
    /* With a stack of the usual size, since the exit handlers run on it if it is the last thread. */
    smpi_has_watchdog = !SMPI_NEXT(pthread_create)(&thread, NULL, watch, NULL);
    while (smpi_has_watchdog && sem_wait(&has_started))
        ;
    smpi_busy--;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (smpi_has_watchdog)
        pthread_detach(thread);
}
