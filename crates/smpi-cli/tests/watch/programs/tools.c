/* Handles of the tool interface, which works before MPI_Init and after MPI_Finalize. */
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv)
{
    int level, count, variables, scope, bind = -1, index = -1;
    MPI_T_cvar_handle freed, forgotten;
    MPI_T_pvar_session session, unfreed;
    MPI_T_pvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_session_create(&unfreed); /* LEAK tool x2 */
    MPI_Init(&argc, &argv);
    while (bind != MPI_T_BIND_NO_OBJECT)
        MPI_T_cvar_get_info(++index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &bind, &scope);
    MPI_T_cvar_handle_alloc(index, NULL, &freed, &count);
    MPI_T_cvar_handle_alloc(index, NULL, &forgotten, &count); /* LEAK tool x2 */
    MPI_T_cvar_handle_free(&freed);
    /* Those that are not freed end with their session. */
    MPI_T_pvar_get_num(&variables);
    for (index = 0; index < variables; index++) {
        char name[256] = "";
        int length = sizeof name;
        MPI_T_pvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, NULL, &bind, NULL, NULL, NULL);
        /* Open MPI's variables for absent network cards crash. */
        if (!name[0] || !strncmp(name, "mtl_", 4) || bind != MPI_T_BIND_NO_OBJECT)
            continue;
        if (!MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count) && index % 2)
            MPI_T_pvar_handle_free(session, &handle);
    }
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    return MPI_Finalize();
}
