/* The clocks that a program's own code reads, which advance as `MPI_Wtime` does. `smpi cc` links its calls to these.
 *
 * Other libraries keep the host's clocks, since they set deadlines for the kernel by them. */
#include "forward.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <time.h>

enum { MICROSECOND = 1000, MILLISECOND = 1000000, NANOSECONDS = 1000000000 };

/* By clock: where simulated time starts, the last simulated reading, and how far the host's was ahead of that. */
static SMPI_THREAD_LOCAL struct {
    int64_t origin, reading, lag;
} clocks[CLOCK_BOOTTIME + 1];

static int64_t in_nanoseconds(const struct timespec *time)
{
    return (int64_t)time->tv_sec * NANOSECONDS + time->tv_nsec;
}

static int is_simulated(clockid_t clock)
{
    return clock >= 0 && clock <= CLOCK_BOOTTIME && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

static struct timespec as_timespec(int64_t time)
{
    return (struct timespec){time / NANOSECONDS, time % NANOSECONDS};
}

static int read_clock(clockid_t clock, struct timespec *time, int64_t unit)
{
    int result = clock_gettime(clock, time);
    if (result || !is_simulated(clock))
        return result;
    int64_t host = in_nanoseconds(time), now = host / unit * unit;
    if (smpi_may_call_unasked()) {
        if (!clocks[clock].origin)
            clocks[clock].origin = time->tv_sec * (int64_t)NANOSECONDS;
        now = clocks[clock].reading = (clocks[clock].origin + (int64_t)(PMPI_Wtime() * NANOSECONDS + 0.5)) / unit * unit;
        clocks[clock].lag = host - now;
    } else if (!clocks[clock].reading) {
        /* A timer that is started before MPI_Init goes on from here. */
        clocks[clock].origin = now;
    }
    *time = as_timespec(now);
    return 0;
}

SMPI_EXPORT int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    return read_clock(clock, time, 1);
}

SMPI_EXPORT int __wrap_gettimeofday(struct timeval *time, void *zone)
{
    struct timeval host;
    struct timespec now;
    int result = gettimeofday(&host, zone);
    if (time && !read_clock(CLOCK_REALTIME, &now, MICROSECOND))
        *time = (struct timeval){now.tv_sec, now.tv_nsec / MICROSECOND};
    return result;
}

/* A deadline that comes from a simulated reading must be as far off on the host's clock. One may also come from a host's
 * clock, as in C++. That is neither whole milliseconds from the simulated reading, nor long past. */
static struct timespec on_host(clockid_t clock, const struct timespec *deadline)
{
    struct timespec host;
    if (!is_simulated(clock) || (uint64_t)deadline->tv_sec > UINT32_MAX || (uint64_t)deadline->tv_nsec >= NANOSECONDS ||
        clock_gettime(clock, &host))
        return *deadline;
    int64_t time = in_nanoseconds(deadline);
    int is_ours = (time - clocks[clock].reading) % MILLISECOND == 0 || time < in_nanoseconds(&host) - 10 * MILLISECOND;
    return is_ours && time + clocks[clock].lag >= 0 ? as_timespec(time + clocks[clock].lag) : *deadline;
}

SMPI_EXPORT int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline)
{
    /* The condition has one of two clocks, which lie decades apart. */
    int is_monotonic = deadline->tv_sec < time(NULL) / 2;
    struct timespec moved = on_host(is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, deadline);
    return pthread_cond_timedwait(condition, mutex, &moved);
}

/* A wait for `object`, in its form with the real-time clock and in that with any. */
#define WRAP(timed, with_clock, type) \
    SMPI_EXPORT int __wrap_##timed(type *object, const struct timespec *deadline) \
    { \
        struct timespec moved = on_host(CLOCK_REALTIME, deadline); \
        return timed(object, &moved); \
    } \
    SMPI_EXPORT int __wrap_##with_clock(type *object, clockid_t clock, const struct timespec *deadline) \
    { \
        struct timespec moved = on_host(clock, deadline); \
        return with_clock(object, clock, &moved); \
    }

WRAP(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t)
WRAP(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t)
WRAP(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t)
WRAP(sem_timedwait, sem_clockwait, sem_t)

SMPI_EXPORT int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline)
{
    struct timespec moved = on_host(clock, deadline);
    return pthread_cond_clockwait(condition, mutex, clock, &moved);
}

SMPI_EXPORT int __wrap_pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline)
{
    if (!deadline)
        return pthread_join(thread, result);
    struct timespec moved = on_host(CLOCK_REALTIME, deadline);
    return pthread_timedjoin_np(thread, result, &moved);
}

SMPI_EXPORT int __wrap_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    struct timespec moved = flags & TIMER_ABSTIME ? on_host(clock, time) : *time;
    return clock_nanosleep(clock, flags, &moved, left);
}
