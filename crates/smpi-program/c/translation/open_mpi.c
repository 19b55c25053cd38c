/* What Open MPI's header and its libraries for C++ and Fortran take from its C library, besides the standard's functions. */
#include "translation.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define ADVICE " is not supported by the simulator; `smpi watch` checks a run on a real MPI"

int64_t smpi_address_of(const char *datum)
{
    /* An executable has its own copy of the data that it uses, which all modules then use. */
    void *address = dlsym(RTLD_DEFAULT, datum);
    return (int64_t)(address ? address : dlvsym(RTLD_DEFAULT, datum, "STUB"));
}

static int copy_nothing(int64_t object, int keyval, void *extra, void *value, void **copy, int *flag)
{
    (void)object, (void)keyval, (void)extra, (void)value, (void)copy;
    *flag = 0;
    return MPI_SUCCESS;
}

static int delete_nothing(void)
{
    return MPI_SUCCESS;
}

static int copy_value(int64_t object, int keyval, void *extra, void *value, void **copy, int *flag)
{
    return smpi_copy_attribute(object, keyval, extra, value, copy, flag);
}

#define ALIAS(name, function) SMPI_EXPORT __attribute__((alias(#function))) __typeof__(function) name;
#define CALLBACKS(start) \
    ALIAS(start##NULL_COPY_FN, copy_nothing) ALIAS(start##NULL_DELETE_FN, delete_nothing) ALIAS(start##DUP_FN, copy_value)
CALLBACKS(OMPI_C_MPI_) CALLBACKS(OMPI_C_MPI_COMM_) CALLBACKS(OMPI_C_MPI_TYPE_) CALLBACKS(OMPI_C_MPI_WIN_)

int smpi_is_null_callback(int64_t function)
{
    return function == (int64_t)copy_nothing || function == (int64_t)delete_nothing;
}

static int is_in_fortran_library(struct dl_phdr_info *module, size_t size, void *address)
{
    (void)size;
    if (!strstr(module->dlpi_name, "libmpi_mpifh") && !strstr(module->dlpi_name, "libmpi_usempi"))
        return 0;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && (uintptr_t)address - (module->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return 1;
    return 0;
}

/* That library reads fields of the objects behind its handles. Programs in C load it too, through libraries that have Fortran parts. */
void smpi_refuse_fortran(const void *caller)
{
    if (dl_iterate_phdr(is_in_fortran_library, (void *)caller))
        smpi_stop("Fortran that is built for Open MPI" ADVICE);
}

#define REFUSE(name, what) \
    SMPI_EXPORT void name(void) { smpi_stop(what ADVICE); }
REFUSE(ompi_op_set_cxx_callback, "MPI::Op::Init")
REFUSE(ompi_attr_create_keyval, "Create_keyval of the MPI:: classes")
REFUSE(ompi_errhandler_create, "an error handler of Fortran or of the MPI:: classes")
REFUSE(ompi_errhandler_invoke, "an error of Fortran or of the MPI:: classes")

#define OF_FORTRAN(name) REFUSE(name, "Fortran that is built for Open MPI")
OF_FORTRAN(mpi_conversion_fn_null_) OF_FORTRAN(ompi_datatype_match_size) OF_FORTRAN(ompi_mpi_errors_are_fatal_comm_handler)
OF_FORTRAN(ompi_attr_create_keyval_aint) OF_FORTRAN(ompi_attr_get_aint) OF_FORTRAN(ompi_attr_set_aint)
OF_FORTRAN(ompi_attr_create_keyval_fint) OF_FORTRAN(ompi_attr_get_fint) OF_FORTRAN(ompi_attr_set_fint)
OF_FORTRAN(ompi_fortran_argv_blank_f2c) OF_FORTRAN(ompi_fortran_argv_count_f2c) OF_FORTRAN(ompi_fortran_multiple_argvs_f2c)
OF_FORTRAN(ompi_fortran_string_c2f) OF_FORTRAN(ompi_fortran_string_f2c) OF_FORTRAN(ompi_fortran_neighbor_count)
OF_FORTRAN(ompi_info_get) OF_FORTRAN(ompi_info_get_nthkey) OF_FORTRAN(ompi_info_get_valuelen)

/* These hide MPICH's of the same names, so they must work. The oldest form has values of an `int`'s size. */
#define FORTRANS_CALLBACKS(start, value_type) \
    SMPI_EXPORT void start##null_copy_fn_(void *object, void *keyval, void *extra, void *value, void *copy, int *flag, int *error) \
    { \
        (void)object, (void)keyval, (void)extra, (void)value, (void)copy; \
        *flag = 0, *error = MPI_SUCCESS; \
    } \
    SMPI_EXPORT void start##dup_fn_(void *object, void *keyval, void *extra, value_type *value, value_type *copy, int *flag, int *error) \
    { \
        (void)object, (void)keyval, (void)extra; \
        *copy = *value, *flag = 1, *error = MPI_SUCCESS; \
    } \
    SMPI_EXPORT void start##null_delete_fn_(void *object, void *keyval, void *value, void *extra, int *error) \
    { \
        (void)object, (void)keyval, (void)value, (void)extra; \
        *error = MPI_SUCCESS; \
    }
FORTRANS_CALLBACKS(mpi_, int) FORTRANS_CALLBACKS(mpi_comm_, MPI_Aint) FORTRANS_CALLBACKS(mpi_type_, MPI_Aint) FORTRANS_CALLBACKS(mpi_win_, MPI_Aint)

/* Only so that those libraries load. */
#define UNUSED(name) SMPI_DATUM(name, 1)
UNUSED(mpi_fortran_argv_null_) UNUSED(mpi_fortran_argvs_null_) UNUSED(mpi_fortran_bottom_) UNUSED(mpi_fortran_errcodes_ignore_)
UNUSED(mpi_fortran_in_place_) UNUSED(mpi_fortran_status_ignore_) UNUSED(mpi_fortran_statuses_ignore_)
UNUSED(mpi_fortran_unweighted_) UNUSED(mpi_fortran_weights_empty_) UNUSED(ompi_errcode_intern_lastused) UNUSED(ompi_errcodes_intern)
UNUSED(ompi_instance_count) UNUSED(ompi_mpi_param_check) UNUSED(ompi_mpi_state) UNUSED(ompi_registered_datareps)
UNUSED(ompi_status_empty) UNUSED(ompi_mpi_ldblcplex)
