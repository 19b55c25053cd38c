/* Under MPI_ERRORS_RETURN, calls like those that have succeeded are queued, and every wrong one returns its error.
 * A rank lets the other go first whenever it waits for an answer, so the order of the lines shows what was queued. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 3 };

int main(int argc, char **argv)
{
    int rank, data[2] = {0};
    MPI_Comm comm, freed_comm;
    MPI_Datatype type, freed_type;
    MPI_Group group, freed_group;
    MPI_Request requests[2 * ROUNDS], request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Type_vector(2, 1, 1, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Comm_group(comm, &group);
        MPI_Irecv(data, 2 - round % 2, MPI_INT, MPI_PROC_NULL, round, comm, &requests[2 * round]);
        MPI_Isend(data, 1, MPI_INT, MPI_PROC_NULL, round, comm, &requests[2 * round + 1]);
        freed_type = type, freed_group = group;
        MPI_Group_free(&group);
        MPI_Type_free(&type);
        if (round)
            printf("%d", rank), fflush(stdout);
    }
    MPI_Waitall(2 * ROUNDS, requests, MPI_STATUSES_IGNORE);
    assert(MPI_Isend(data, 1, MPI_INT, MPI_PROC_NULL, -5, comm, &request) == MPI_ERR_TAG);
    assert(MPI_Isend(data, 1, MPI_INT, 1, 0, comm, &request) == MPI_ERR_RANK);
    assert(MPI_Irecv(data, -1, MPI_INT, MPI_PROC_NULL, 0, comm, &request) == MPI_ERR_COUNT);
    assert(MPI_Type_vector(-1, 1, 1, MPI_INT, &type) == MPI_ERR_COUNT);
    freed_comm = comm;
    MPI_Comm_free(&comm);
    if (argc > 1) {
        assert(MPI_Type_free(&(MPI_Datatype){MPI_INT}) == MPI_ERR_TYPE);
        assert(MPI_Type_commit(&freed_type) == MPI_ERR_TYPE);
        assert(MPI_Group_free(&freed_group) == MPI_ERR_GROUP);
        assert(MPI_Isend(data, 1, MPI_INT, MPI_PROC_NULL, 0, freed_comm, &request) == MPI_ERR_COMM);
    }
    return MPI_Finalize();
}
