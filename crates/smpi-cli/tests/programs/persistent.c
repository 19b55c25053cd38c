/* Persistent requests around a ring, started together and one by one. */
#include <mpi.h>

static double outgoing[9000], incoming[9000], small[2];

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Request requests[4];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    MPI_Recv_init(incoming, 9000, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(outgoing, 9000, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Recv_init(&small[0], 1, MPI_DOUBLE, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &requests[2]);
    MPI_Send_init(&small[1], 1, MPI_DOUBLE, left, 2, MPI_COMM_WORLD, &requests[3]);
    for (int step = 0; step < 3; step++) {
        MPI_Startall(4, requests);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < 4; i++) MPI_Start(&requests[i]);
        for (int i = 0; i < 4; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
    return MPI_Finalize();
}
