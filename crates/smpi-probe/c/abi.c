/* Finds the MPI of this process, and tells which binary interface it has. */
#include "abi.h"
#include "process.h"
#include "stacks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

struct smpi_abi smpi_abi;
static void *library;
static int is_found;

static const struct smpi_abi mpich = {
    .handle_bytes = 4, .any_source = -2, .any_tag = -1, .proc_null = -1,
    .status_bytes = 20, .source_word = 2, .tag_word = 3, .error_word = 4, .status_ignore = 1,
    .combiner_named = 1, .first_combiner_f90 = 15,
};

static const struct smpi_abi open_mpi = {
    .handle_bytes = 8, .any_source = -1, .any_tag = -1, .proc_null = -2,
    .status_bytes = 24, .source_word = 0, .tag_word = 1, .error_word = 2, .status_ignore = 0,
    .combiner_named = 0, .first_combiner_f90 = 14, .is_open_mpi = 1,
};

/* The handles that a creating call may return and that need no free. Open MPI's are addresses of its data. */
static struct predefined {
    enum smpi_kind kind;
    smpi_word value;
    const char *in_open_mpi;
    smpi_word *also;
} predefined[] = {
    {SMPI_KIND_REQUEST, 0x2c000000, "ompi_request_null", &smpi_abi.request_null},
    {SMPI_KIND_DATATYPE, 0x0c000000, "ompi_mpi_datatype_null", NULL},
    {SMPI_KIND_COMM, 0x04000000, "ompi_mpi_comm_null", &smpi_abi.comm_null},
    {SMPI_KIND_COMM, 0x44000000, "ompi_mpi_comm_world", &smpi_abi.world},
    {SMPI_KIND_GROUP, 0x08000000, "ompi_mpi_group_null", NULL},
    {SMPI_KIND_GROUP, 0x48000000, "ompi_mpi_group_empty", NULL},
    {SMPI_KIND_INFO, 0x1c000000, "ompi_mpi_info_null", NULL},
    {SMPI_KIND_MESSAGE, 0x2c000000, "ompi_message_null", NULL},
    {SMPI_KIND_MESSAGE, 0x6c000000, "ompi_message_no_proc", NULL},
    {SMPI_KIND_ERRHANDLER, 0x14000000, "ompi_mpi_errhandler_null", NULL},
    {SMPI_KIND_ERRHANDLER, 0x54000000, "ompi_mpi_errors_are_fatal", NULL},
    {SMPI_KIND_ERRHANDLER, 0x54000001, "ompi_mpi_errors_return", NULL},
    {SMPI_KIND_ERRHANDLER, 0x54000003, "ompi_mpi_errors_abort", NULL},
};

/* An executable has its own copy of the data that it uses, and the library then uses that too. */
static smpi_word address_of(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    return (smpi_word)(address ? address : dlsym(library, name));
}

static void identify(void)
{
    smpi_start_late();
    Dl_info file;
    smpi_busy++;
    if (!smpi_in_mpi || !dladdr(smpi_in_mpi, &file) || !(library = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
        smpi_refuse("the program calls MPI, but has loaded no MPI library", "link it to MPI's shared library");
    if (dlsym(library, "ompi_mpi_comm_world"))
        smpi_abi = open_mpi;
    else if (dlsym(library, "MPIR_Dup_fn") && !strstr(file.dli_fname, "libmpi_abi"))
        smpi_abi = mpich;
    else
        smpi_refuse("this MPI has neither MPICH's binary interface nor Open MPI's", file.dli_fname);
    smpi_abi.is_simulator = dlsym(library, "smpi_simulator") != NULL;
    for (struct predefined *handle = predefined; handle < predefined + SMPI_LENGTH(predefined); handle++) {
        if (smpi_abi.is_open_mpi)
            handle->value = address_of(handle->in_open_mpi);
        if (handle->also)
            *handle->also = handle->value;
    }
    dlerror();
    smpi_busy--;
    __atomic_store_n(&is_found, 1, __ATOMIC_RELEASE);
}

void smpi_find_mpi(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!__atomic_load_n(&is_found, __ATOMIC_ACQUIRE))
        pthread_once(&once, identify);
}

void *smpi_real(void **known, const char *name)
{
    void *function = smpi_find_once(known, name);
    if (!function)
        smpi_refuse("the program calls a function that its MPI lacks", name + 1);
    return function;
}

SMPI_AS_MPI smpi_word smpi_call_mpi(void *function, const smpi_word *arguments)
{
    volatile smpi_word result = SMPI_CALL_WITH(function, arguments);
    return result;
}

int smpi_is_null_or_predefined(enum smpi_kind kind, smpi_word handle)
{
    for (const struct predefined *known = predefined; known < predefined + SMPI_LENGTH(predefined); known++)
        if (known->value == handle && known->kind == kind)
            return 1;
    return kind == SMPI_KIND_MEMORY && !handle;
}

int64_t smpi_parts_of_datatype(smpi_word datatype)
{
    /* A datatype with large counts can only be asked in the large form, which came with MPI 4. */
    static int has_large_form = -1;
    if (has_large_form < 0) {
        smpi_busy++;
        has_large_form = !smpi_abi.is_simulator && dlsym(library, "PMPI_Type_get_envelope_c");
        dlerror();
        smpi_busy--;
    }
    int64_t unused, parts = 0;
    int combiner = smpi_abi.combiner_named, narrow_parts = 0;
    smpi_word other = (smpi_word)&unused;
    if (has_large_form)
        SMPI_ASK(Type_get_envelope_c, datatype, other, other, other, (smpi_word)&parts, (smpi_word)&combiner);
    else
        SMPI_ASK(Type_get_envelope, datatype, other, other, (smpi_word)&narrow_parts, (smpi_word)&combiner);
    int is_f90 = combiner >= smpi_abi.first_combiner_f90 && combiner < smpi_abi.first_combiner_f90 + 3;
    return combiner == smpi_abi.combiner_named || is_f90 ? -1 : parts + narrow_parts;
}
