/* The simulator's tool interface, which has no variables. */
#include <assert.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    int level, count = -1;
    MPI_T_cvar_handle handle;
    MPI_T_pvar_session session;
    assert(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_Init(&argc, &argv);
    assert(MPI_T_cvar_get_num(&count) == MPI_SUCCESS && count == 0);
    assert(MPI_T_cvar_get_index("any", &count) == MPI_T_ERR_INVALID_NAME);
    assert(MPI_T_cvar_handle_alloc(0, NULL, &handle, &count) == MPI_T_ERR_INVALID_INDEX);
    MPI_T_pvar_session_create(&session);
    assert(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES) == MPI_SUCCESS);
    MPI_T_pvar_session_free(&session);
    MPI_T_pvar_session_create(&session); /* LEAK tool x2 */
    MPI_Finalize();
    return MPI_T_finalize();
}
