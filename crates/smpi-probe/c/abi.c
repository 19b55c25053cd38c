/* Finds the MPI of this process, and tells which binary interface it has. */
#include "abi.h"
#include "imports.h"
#include "process.h"
#include "stacks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

struct smpi_abi smpi_abi;
static int is_found;

#define POSITION(name, ...) AT_##name,
enum { SMPI_PREDEFINED(POSITION) };

#define ROW(name, kind, ...) {SMPI_KIND_##kind, __VA_ARGS__},
static const struct predefined {
    enum smpi_kind kind;
    smpi_word in_mpich, in_standard;
    const char *in_open_mpi;
} predefined[] = {SMPI_PREDEFINED(ROW)};
static smpi_word values[SMPI_LENGTH(predefined)];

static enum smpi_interface interface_of(void *library, const char *path)
{
    /* The standard fixes this name. The library may be a layer over one with another interface. */
    if (!strncmp(basename(path), "libmpi_abi", strlen("libmpi_abi")))
        return SMPI_STANDARD;
    if (dlsym(library, "ompi_mpi_comm_world"))
        return SMPI_OPEN_MPI;
    if (!dlsym(library, "MPIR_Dup_fn"))
        smpi_refuse("this MPI has neither MPICH's binary interface, nor Open MPI's, nor the standard one", path);
    return SMPI_MPICH;
}

static void identify(void)
{
    smpi_start_late();
    Dl_info file;
    void *library;
    smpi_busy++;
    if (!smpi_in_mpi || !dladdr(smpi_in_mpi, &file) || !(library = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
        smpi_refuse("the program calls MPI, but has loaded no MPI library", "link it to MPI's shared library");
    static const struct smpi_abi abis[] = {[SMPI_MPICH] = SMPI_MPICH_ABI, [SMPI_OPEN_MPI] = SMPI_OPEN_MPI_ABI, [SMPI_STANDARD] = SMPI_STANDARD_ABI};
    int is_simulator = smpi_abi.is_simulator = dlsym(library, "smpi_simulator") != NULL;
    enum smpi_interface interface = is_simulator ? smpi_probe_interface() : interface_of(library, file.dli_fname);
    smpi_abi = abis[interface];
    smpi_abi.is_simulator = is_simulator;
    /* An executable comes first with its own copy of the data that it uses, and the library then uses that too. */
    for (const struct predefined *handle = predefined; handle < predefined + SMPI_LENGTH(predefined); handle++)
        values[handle - predefined] = interface == SMPI_OPEN_MPI   ? smpi_definition_of(handle->in_open_mpi).address
                                      : interface == SMPI_STANDARD ? handle->in_standard
                                                                   : handle->in_mpich;
    smpi_abi.world = values[AT_MPI_COMM_WORLD];
    smpi_abi.self = values[AT_MPI_COMM_SELF];
    smpi_abi.file_null = values[AT_MPI_FILE_NULL];
    smpi_abi.errors_return = values[AT_MPI_ERRORS_RETURN];
    smpi_abi.comm_null = values[AT_MPI_COMM_NULL];
    smpi_abi.request_null = values[AT_MPI_REQUEST_NULL];
    smpi_adjust_all_imports();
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

SMPI_SELDOM void *smpi_real(void **known, const char *name)
{
    /* `dlsym` does not see the simulator's stubs. */
    if (!__atomic_load_n(known, __ATOMIC_RELAXED) && smpi_abi.is_simulator)
        __atomic_store_n(known, (void *)smpi_definition_of(name).stub, __ATOMIC_RELAXED);
    void *function = smpi_find_once(known, name);
    if (!function)
        smpi_refuse("the program calls a function that its MPI lacks", name + 1);
    return function;
}

void *smpi_optional(const char *name)
{
    return (void *)smpi_definition_of(name).address;
}

SMPI_AS_MPI smpi_word smpi_call_mpi(void *function, const smpi_word *arguments)
{
    volatile smpi_word result = SMPI_CALL_WITH(function, arguments);
    return result;
}

SMPI_SELDOM uint64_t smpi_builtin_id(enum smpi_kind kind, smpi_word handle)
{
    enum { STANDARD_CONSTANTS = 0x400 };
    if (smpi_is_null_or_predefined(kind, handle))
        return 0;
    /* MPICH's top byte has the kind. Its five pairs of a value and an index are made at start-up. */
    if (smpi_abi.handle_bytes == 4)
        return (kind == SMPI_KIND_OP ? handle >> 24 == 0x58 : handle >> 24 == 0x4c || handle - 0x8c000000 < 5) ? handle : 0;
    if (!smpi_abi.is_open_mpi)
        return handle < STANDARD_CONSTANTS ? handle : 0;
    Dl_info datum;
    uint64_t id = 0;
    if (dladdr((void *)handle, &datum) && (smpi_word)datum.dli_saddr == handle && handle)
        for (const char *letter = datum.dli_sname; *letter; letter++)
            id = smpi_mix(id, *letter);
    return id;
}

int smpi_is_null_or_predefined(enum smpi_kind kind, smpi_word handle)
{
#pragma GCC unroll 32
    for (size_t index = 0; index < SMPI_LENGTH(predefined); index++)
        if (predefined[index].kind == kind && values[index] == handle)
            return 1;
    return (kind == SMPI_KIND_MEMORY || kind == SMPI_KIND_TOOL) && !handle;
}

SMPI_SELDOM int64_t smpi_parts_of_datatype(smpi_word datatype)
{
    /* A datatype with large counts can only be asked in the large form, which came with MPI 4. */
    static int has_large_form = -1;
    if (has_large_form < 0)
        has_large_form = smpi_optional("PMPI_Type_get_envelope_c") != NULL;
    int64_t unused, parts = 0;
    int combiner = smpi_abi.combiner_named, narrow_parts = 0;
    smpi_word other = (smpi_word)&unused;
    if (has_large_form)
        SMPI_ASK(Type_get_envelope_c, datatype, other, other, other, (smpi_word)&parts, (smpi_word)&combiner);
    else
        SMPI_ASK(Type_get_envelope, datatype, other, other, (smpi_word)&narrow_parts, (smpi_word)&combiner);
    int is_f90 = combiner >= smpi_abi.first_combiner_f90 && combiner < smpi_abi.first_combiner_f90 + 3;
    return combiner == smpi_abi.combiner_named || combiner == smpi_abi.combiner_value_index || is_f90 ? -1 : parts + narrow_parts;
}
