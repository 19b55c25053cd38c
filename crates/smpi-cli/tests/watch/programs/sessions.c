/* Sessions and no MPI_Init. With an argument, MPI_Init too, and a session that never ends. */
#include <mpi.h>

static void exchange(int leaks)
{
    int rank, got;
    MPI_Session session;
    MPI_Group everyone;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone); /* LEAK group x2 */
    MPI_Comm_create_from_group(everyone, "exchange", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    if (got != 1 - rank)
        MPI_Abort(comm, 1);
    if (!leaks)
        MPI_Group_free(&everyone);
    MPI_Comm_disconnect(&comm);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    MPI_Session outer;
    if (argc > 1)
        MPI_Init(&argc, &argv);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &outer); /* NEVER ENDED */
    exchange(0);
    exchange(argc == 1);
    return argc > 1 ? MPI_Finalize() : MPI_Session_finalize(&outer);
}
