/* A sleep takes simulated time, in which other ranks run, and then what is left of it on the host's clock.
 *
 * So the ranks' sleeps overlap, and one that waits for something outside MPI still waits long enough. */
#include "forward.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

enum { NANOSECONDS = 1000000000 };

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * NANOSECONDS + time.tv_nsec;
}

SMPI_EXPORT int nanosleep(const struct timespec *length, struct timespec *left)
{
    struct timespec rest;
    if (smpi_may_call_unasked() && !smpi_is_finalized && !smpi_is_in_callback() && (uint64_t)length->tv_sec <= UINT32_MAX &&
        (uint64_t)length->tv_nsec < NANOSECONDS) {
        int64_t start = now(), wanted = (int64_t)length->tv_sec * NANOSECONDS + length->tv_nsec;
        smpi_call(SMPI_SLEEP, SMPI_ARGUMENTS(wanted));
        if ((wanted -= now() - start) <= 0)
            return 0;
        rest = (struct timespec){wanted / NANOSECONDS, wanted % NANOSECONDS};
        length = &rest;
    }
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
    return error ? (errno = error, -1) : 0;
}

/* libc's own versions of these two do not go through the function above. */

SMPI_EXPORT int usleep(useconds_t microseconds)
{
    return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

SMPI_EXPORT unsigned sleep(unsigned seconds)
{
    struct timespec left;
    return nanosleep(&(struct timespec){seconds, 0}, &left) ? left.tv_sec : 0;
}
