/* A tool interface with no variables, categories or events. The table says how its other functions refuse. */
#include "forwarded.h"

#include <stdlib.h>

static int users;
static char all_handles;
struct smpi_tool_measure *const MPI_T_PVAR_ALL_HANDLES = (void *)&all_handles;

int smpi_tool_result(int code)
{
    return users ? code : MPI_T_ERR_NOT_INITIALIZED;
}

int PMPI_T_init_thread(int required, int *provided)
{
    if (!provided)
        return MPI_T_ERR_INVALID;
    *provided = required < MPI_THREAD_SERIALIZED ? required : MPI_THREAD_SERIALIZED;
    users++;
    return MPI_SUCCESS;
}

int PMPI_T_finalize(void)
{
    int result = smpi_tool_result(MPI_SUCCESS);
    users -= users > 0;
    return result;
}

int PMPI_T_pvar_session_create(MPI_T_pvar_session *session)
{
    if (!users || !session)
        return smpi_tool_result(MPI_T_ERR_INVALID);
    return (*session = malloc(1)) ? MPI_SUCCESS : MPI_T_ERR_MEMORY;
}

int PMPI_T_pvar_session_free(MPI_T_pvar_session *session)
{
    if (!users || !session || !*session)
        return smpi_tool_result(MPI_T_ERR_INVALID_SESSION);
    free(*session);
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

static int give_zero(int *number)
{
    if (number)
        *number = 0;
    return smpi_tool_result(number ? MPI_SUCCESS : MPI_T_ERR_INVALID);
}

int PMPI_T_cvar_get_num(int *num) { return give_zero(num); }
int PMPI_T_pvar_get_num(int *num) { return give_zero(num); }
int PMPI_T_category_get_num(int *num) { return give_zero(num); }
int PMPI_T_source_get_num(int *num) { return give_zero(num); }
int PMPI_T_event_get_num(int *num) { return give_zero(num); }
int PMPI_T_category_changed(int *stamp) { return give_zero(stamp); }

static int apply_to_all(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return smpi_tool_result(!session ? MPI_T_ERR_INVALID_SESSION : handle == MPI_T_PVAR_ALL_HANDLES ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE);
}

int PMPI_T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle) { return apply_to_all(session, handle); }
int PMPI_T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) { return apply_to_all(session, handle); }
int PMPI_T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) { return apply_to_all(session, handle); }

SMPI_TOOLS_ALIASES
