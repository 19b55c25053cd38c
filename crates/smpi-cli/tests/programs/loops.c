/* loops CALL STEPS BYTES: rank 0 makes one call again and again, and nothing makes it wait for rank 1.
 * It prints the peak memory of the simulator, in KiB. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IF(name) if (!strcmp(argv[1], name))

static void print_peak_of_parent(void)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", getppid());
    FILE *status = fopen(line, "r");
    for (long peak; fgets(line, sizeof line, status);)
        if (sscanf(line, "VmHWM: %ld", &peak) == 1) printf("%ld\n", peak);
    fclose(status);
}

int main(int argc, char **argv)
{
    int rank, steps = atoi(argv[2]), bytes = atoi(argv[3]), *data = calloc(1, bytes), *exposed;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &win);
    MPI_Win_fence(0, win);
    for (int step = 0; step < steps; step++) {
        IF("bcast") MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
        if (rank == 1) IF("send") MPI_Recv(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank != 0) continue;
        IF("send") MPI_Send(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        IF("huge") MPI_Send(data, 2000000000, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        IF("get") MPI_Get(data, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
        IF("put") MPI_Put(data, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
        IF("accumulate") MPI_Accumulate(data, bytes / 8, MPI_DOUBLE, 1, 0, bytes / 8, MPI_DOUBLE, MPI_REPLACE, win);
    }
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    free(data);
    if (rank == 0) print_peak_of_parent();
    return MPI_Finalize();
}
