/* The clocks that a program's own code reads, which advance as `MPI_Wtime` does. `smpi cc` links its calls to these.
 *
 * Other libraries keep the host's clocks, since they set deadlines for the kernel by them. */
#include "forward.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <time.h>

enum { NANOSECONDS = 1000000000 };

/* By clock, the whole second at which simulated time starts, and how far the host's was ahead at the last reading. */
static SMPI_THREAD_LOCAL struct {
    int64_t origin, lag;
} clocks[CLOCK_BOOTTIME + 1];

static int64_t in_nanoseconds(const struct timespec *time)
{
    return (int64_t)time->tv_sec * NANOSECONDS + time->tv_nsec;
}

static int is_simulated(clockid_t clock)
{
    return clock >= 0 && clock <= CLOCK_BOOTTIME && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

SMPI_EXPORT int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = clock_gettime(clock, time);
    if (result || !is_simulated(clock) || !smpi_may_call_unasked())
        return result;
    if (!clocks[clock].origin)
        clocks[clock].origin = (time->tv_sec + 1) * (int64_t)NANOSECONDS;
    int64_t now = clocks[clock].origin + (int64_t)(PMPI_Wtime() * NANOSECONDS + 0.5);
    clocks[clock].lag = in_nanoseconds(time) - now;
    *time = (struct timespec){now / NANOSECONDS, now % NANOSECONDS};
    return 0;
}

SMPI_EXPORT int __wrap_gettimeofday(struct timeval *time, void *zone)
{
    struct timeval host;
    struct timespec now;
    int result = gettimeofday(&host, zone);
    if (time && !__wrap_clock_gettime(CLOCK_REALTIME, &now))
        *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return result;
}

/* A deadline that comes from a simulated reading must be as far off on the host's clock. */
static struct timespec on_host(clockid_t clock, const struct timespec *deadline)
{
    if (!is_simulated(clock) || (uint64_t)deadline->tv_sec > UINT32_MAX || (uint64_t)deadline->tv_nsec >= NANOSECONDS)
        return *deadline;
    int64_t time = in_nanoseconds(deadline) + clocks[clock].lag;
    return time < 0 ? *deadline : (struct timespec){time / NANOSECONDS, time % NANOSECONDS};
}

SMPI_EXPORT int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline)
{
    /* The condition has one of two clocks, which lie decades apart. */
    int is_monotonic = in_nanoseconds(deadline) < clocks[CLOCK_REALTIME].origin / 2 || !clocks[CLOCK_REALTIME].origin;
    struct timespec moved = on_host(is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, deadline);
    return pthread_cond_timedwait(condition, mutex, &moved);
}

SMPI_EXPORT int __wrap_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    struct timespec moved = on_host(CLOCK_REALTIME, deadline);
    return pthread_mutex_timedlock(mutex, &moved);
}

SMPI_EXPORT int __wrap_sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    struct timespec moved = on_host(CLOCK_REALTIME, deadline);
    return sem_timedwait(semaphore, &moved);
}

SMPI_EXPORT int __wrap_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    struct timespec moved = flags & TIMER_ABSTIME ? on_host(clock, time) : *time;
    return clock_nanosleep(clock, flags, &moved, left);
}
