/* What MPICH's Fortran and C++ libraries need from its C library, besides the standard's functions. */
#include "forwarded.h"

#include <stdlib.h>

/* No address of the program has this bit. */
#define CLOSURE_BIT ((int64_t)1 << 62)

SMPI_EXPORT MPI_Fint MPIR_fortran_true = 1, MPIR_fortran_false = 0;
SMPI_EXPORT MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ, *MPI_F08_STATUSES_IGNORE = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

static struct smpi_closure *closures;
static struct smpi_proxies *proxies;
static size_t proxy_count;

static void *or_give_up(void *block)
{
    if (!block)
        smpi_give_up("out of memory");
    return block;
}

static void *close_over(void *function, MPIX_Destructor_function *destructor, void *state)
{
    if (!function)
        return NULL;
    struct smpi_closure *closure = or_give_up(malloc(sizeof *closure));
    *closure = (struct smpi_closure){function, destructor, state, closures};
    closures = closure;
    return (void *)((int64_t)closure | CLOSURE_BIT);
}

const struct smpi_closure *smpi_closure_at(int64_t address)
{
    return address & CLOSURE_BIT ? (void *)(address & ~CLOSURE_BIT) : NULL;
}

/* Only now is it sure that nothing will call them. */
void smpi_end_closures(void)
{
    for (struct smpi_closure *closure; (closure = closures); free(closure)) {
        closures = closure->older;
        if (closure->destructor)
            closure->destructor(closure->state);
    }
}

int PMPIX_Op_create_x(MPIX_User_function_x *function, MPIX_Destructor_function *destructor, int commute, void *state, MPI_Op *op)
{
    return PMPI_Op_create(close_over(function, destructor, state), commute, op);
}

#define ERRHANDLER(kind) \
    int PMPIX_##kind##_create_errhandler_x(MPIX_##kind##_errhandler_function_x *function, MPIX_Destructor_function *destructor, \
                                           void *state, MPI_Errhandler *errhandler) \
    { \
        return PMPI_##kind##_create_errhandler(close_over(function, destructor, state), errhandler); \
    }
ERRHANDLER(Comm) ERRHANDLER(Win) ERRHANDLER(File) ERRHANDLER(Session)

SMPI_EXPORT void MPII_Keyval_set_proxy(int keyval, void *copy, void *delete)
{
    if (!(proxy_count & (proxy_count - 1)))
        proxies = or_give_up(realloc(proxies, (2 * proxy_count + 1) * sizeof *proxies));
    proxies[proxy_count++] = (struct smpi_proxies){keyval, copy, delete};
}

const struct smpi_proxies *smpi_proxies_of(int64_t keyval)
{
    for (size_t index = proxy_count; index--;)
        if (proxies[index].keyval == keyval)
            return &proxies[index];
    return NULL;
}

/* Fortran's predefined keys are one above C's, and give the number itself where C gives a pointer to it. */
static int get_for_fortran(int (*get)(int, int, void *, int *), int object, int keyval, MPI_Aint *value, int *flag)
{
    int is_predefined = keyval >> 26 == MPI_TAG_UB >> 26 && keyval % 2 == 0;
    keyval -= is_predefined;
    int result = get(object, keyval, value, flag);
    if (result == MPI_SUCCESS && *flag && is_predefined && keyval != MPI_WIN_BASE)
        *value = keyval == MPI_WIN_SIZE ? *(MPI_Aint *)*value : *(int *)*value;
    return result;
}

#define ATTRIBUTES(kind) \
    SMPI_EXPORT int MPII_##kind##_get_attr(int object, int keyval, MPI_Aint *value, int *flag) \
    { \
        return get_for_fortran(PMPI_##kind##_get_attr, object, keyval, value, flag); \
    } \
    SMPI_EXPORT int MPII_##kind##_set_attr(int object, int keyval, void *value) \
    { \
        return PMPI_##kind##_set_attr(object, keyval, value); \
    }
ATTRIBUTES(Comm) ATTRIBUTES(Type) ATTRIBUTES(Win)

#define REFUSE(name, what) \
    SMPI_EXPORT void name(void) { smpi_give_up(what " is not supported by the simulator; `smpi watch` checks a run on a real MPI"); }
REFUSE(MPII_Grequest_set_lang_f77, "MPI_Grequest_start from Fortran")
REFUSE(MPII_Op_set_cxx, "MPI::Op::Init")
REFUSE(MPII_Errhandler_set_cxx, "MPI::Comm::Create_errhandler")

SMPI_BINDINGS_ALIASES
