/* Open MPI's Fortran library makes keyvals and error handlers without going through the C functions. */
#include "handles.h"

/* `error` is the position of Fortran's error argument. */
static void create(void *real, const char *name, enum smpi_kind kind, smpi_word *arguments, int handle, int error, const uintptr_t *caller)
{
    smpi_find_mpi();
    if (!smpi_abi.is_open_mpi || !smpi_recording) {
        SMPI_CALL_WITH(real, arguments);
        return;
    }
    smpi_call_mpi(real, arguments);
    if (*(int *)arguments[error] != SMPI_SUCCESS)
        return;
    smpi_word made = *(uint32_t *)arguments[handle];
    struct smpi_call call = {.name = name, .caller = caller};
    smpi_created(&call, kind, kind == SMPI_KIND_ERRHANDLER ? SMPI_ASK(Errhandler_f2c, made) : made, arguments[handle], 0, NULL);
}

#define MAKER(symbol, name, kind, handle, error) \
    SMPI_EXPORT void symbol(smpi_word first, smpi_word second, smpi_word third, smpi_word fourth, smpi_word fifth) \
    { \
        smpi_word arguments[SMPI_MOST_ARGUMENTS] = {first, second, third, fourth, fifth}; \
        create(SMPI_NEXT(symbol), name, kind, arguments, handle, error, SMPI_CALLER); \
    }

/* `mpif.h` and `use mpi` call the first name, and `use mpi_f08` the second. */
#define BOTH(stem, ...) MAKER(mpi_##stem##_, __VA_ARGS__) MAKER(ompi_##stem##_f, __VA_ARGS__)
#define KEYVAL(stem, name) BOTH(stem, name, SMPI_KIND_KEYVAL, 2, 4)
#define ERRHANDLER(stem, name) BOTH(stem, name, SMPI_KIND_ERRHANDLER, 1, 2)

KEYVAL(comm_create_keyval, "MPI_Comm_create_keyval")
KEYVAL(type_create_keyval, "MPI_Type_create_keyval")
KEYVAL(win_create_keyval, "MPI_Win_create_keyval")
KEYVAL(keyval_create, "MPI_Keyval_create")
ERRHANDLER(comm_create_errhandler, "MPI_Comm_create_errhandler")
ERRHANDLER(win_create_errhandler, "MPI_Win_create_errhandler")
ERRHANDLER(file_create_errhandler, "MPI_File_create_errhandler")
ERRHANDLER(session_create_errhandler, "MPI_Session_create_errhandler")
