/* The program's own clocks advance as MPI_Wtime does, and a deadline that it takes from them holds on the host. */
#define _GNU_SOURCE
#include <assert.h>
#include <mpi.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { CLOCKS = 4, BYTES = 1 << 20 };

static void read_clocks(double seconds[CLOCKS])
{
    struct timeval day;
    struct timespec monotonic, host;
    gettimeofday(&day, NULL);
    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &host);
    seconds[0] = MPI_Wtime();
    seconds[1] = day.tv_sec + day.tv_usec * 1e-6;
    seconds[2] = monotonic.tv_sec + monotonic.tv_nsec * 1e-9;
    seconds[3] = host.tv_sec + host.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    static char data[BYTES];
    double before[CLOCKS], after[CLOCKS];
    struct timespec deadline;
    sem_t never;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    MPI_Init(&argc, &argv);
    read_clocks(before);
    assert(__builtin_fabs(before[2] - deadline.tv_sec - deadline.tv_nsec * 1e-9 - before[0]) < 2e-6);
    MPI_Allreduce(MPI_IN_PLACE, data, BYTES, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    /* This time passes on the host alone. */
    syscall(SYS_nanosleep, &(struct timespec){1, 200000000}, NULL);
    read_clocks(after);
    double simulated = after[0] - before[0];
    assert(simulated > 1e-5 && simulated < 0.1);
    for (int clock = 1; clock < 3; clock++)
        assert(__builtin_fabs(after[clock] - before[clock] - simulated) < 2e-6);

    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += 100000000;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    assert(sem_timedwait(&never, &deadline));
    read_clocks(before);
    assert(before[3] - after[3] >= 0.1);

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    assert(sem_clockwait(&never, CLOCK_MONOTONIC, &deadline));
    read_clocks(after);
    assert(after[3] - before[3] >= 1);
    return MPI_Finalize();
}
