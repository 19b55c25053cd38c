/* The later a rank, the shorter its sleep. Each prints its rank when it wakes. */
#include <assert.h>
#include <mpi.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double host_time(void)
{
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int nap(MPI_Datatype type, int keyval, void *value, void *extra)
{
    return usleep(10);
}

int main(int argc, char **argv)
{
    int rank, keyval;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = MPI_Wtime(), host_start = host_time(), seconds = 1.0 / (1 << rank);
    if (rank == 0)
        sleep(1);
    else if (rank == 1)
        usleep(500000);
    else
        nanosleep(&(struct timespec){0, seconds * 1e9}, NULL);
    double error = MPI_Wtime() - start - seconds;
    assert(error * error < 1e-12 && host_time() - host_start >= seconds);
    printf("%d\n", rank);
    /* A sleep in a callback is the host's alone. */
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, nap, &keyval, NULL);
    MPI_Type_set_attr(MPI_INT, keyval, NULL);
    MPI_Type_delete_attr(MPI_INT, keyval);
    MPI_Type_free_keyval(&keyval);
    return MPI_Finalize();
}
