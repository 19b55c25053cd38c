/* Open MPI's Fortran library makes keyvals and error handlers without going through the C functions. */
#include "shim.h"

#ifdef OPEN_MPI

#define KEYVAL_MAKER(symbol, call) \
    SMPI_EXPORT void symbol(void *copy, void *delete, MPI_Fint *keyval, void *state, MPI_Fint *error) \
    { \
        smpi_inside++; \
        REAL(symbol, #symbol)(copy, delete, keyval, state, error); \
        smpi_inside--; \
        if (*error == MPI_SUCCESS) \
            smpi_created(SMPI_KEYVAL, call, WORD(*keyval), keyval, 0); \
    }

#define ERRHANDLER_MAKER(symbol, call) \
    SMPI_EXPORT void symbol(void *function, MPI_Fint *handler, MPI_Fint *error) \
    { \
        smpi_inside++; \
        REAL(symbol, #symbol)(function, handler, error); \
        smpi_inside--; \
        if (*error == MPI_SUCCESS) \
            smpi_created(SMPI_ERRHANDLER, call, WORD(PMPI_Errhandler_f2c(*handler)), handler, 0); \
    }

/* `mpif.h` and `use mpi` call the first name, and `use mpi_f08` the second. */
#define BOTH(MAKER, name, call) MAKER(mpi_##name##_, call) MAKER(ompi_##name##_f, call)

BOTH(KEYVAL_MAKER, comm_create_keyval, "MPI_Comm_create_keyval")
BOTH(KEYVAL_MAKER, type_create_keyval, "MPI_Type_create_keyval")
BOTH(KEYVAL_MAKER, win_create_keyval, "MPI_Win_create_keyval")
BOTH(KEYVAL_MAKER, keyval_create, "MPI_Keyval_create")
BOTH(ERRHANDLER_MAKER, comm_create_errhandler, "MPI_Comm_create_errhandler")
BOTH(ERRHANDLER_MAKER, win_create_errhandler, "MPI_Win_create_errhandler")
BOTH(ERRHANDLER_MAKER, file_create_errhandler, "MPI_File_create_errhandler")

#endif
