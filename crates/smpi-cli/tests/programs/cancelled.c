/* Every message is received or cancelled in the step that sends it. */
#include <assert.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, is_cancelled;
    MPI_Request request;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 400; step++) {
        if (step % 20 == 0) {
            MPI_Issend(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
            MPI_Cancel(&request);
            MPI_Wait(&request, &status);
            MPI_Test_cancelled(&status, &is_cancelled);
            assert(is_cancelled);
        }
        MPI_Sendrecv(NULL, 0, MPI_INT, rank, 0, NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, &status);
    }
    return MPI_Finalize();
}
