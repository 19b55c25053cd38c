/* The functions that need no simulator, or need it only sometimes. `forward_x` makes the call in full. */
#include "forwarded.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static int is_initialized, thread_level;
static _Atomic int open_sessions;
int smpi_is_finalized;
static pthread_t main_thread;

static int unweighted, no_weights;
int *const MPI_UNWEIGHTED = &unweighted;
int *const MPI_WEIGHTS_EMPTY = &no_weights;

static MPI_Fint no_status, no_statuses;
MPI_Fint *MPI_F_STATUS_IGNORE = &no_status, *MPI_F_STATUSES_IGNORE = &no_statuses;

int smpi_may_call_unasked(void)
{
    return is_initialized && thread_level != MPI_THREAD_SERIALIZED && pthread_equal(pthread_self(), main_thread) && smpi_can_call();
}

int smpi_unsupported(uint32_t function)
{
    return smpi_call(function, NULL, 0);
}

int MPIR_Dup_fn(MPI_Comm comm, int keyval, void *extra, void *in, void *out, int *flag)
{
    (void)comm, (void)keyval, (void)extra;
    *(void **)out = in;
    *flag = 1;
    return MPI_SUCCESS;
}

int PMPI_Init(int *argc, char ***argv)
{
    main_thread = pthread_self();
    is_initialized = 1;
    return forward_MPI_Init(argc, argv);
}

int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    *provided = thread_level = required < MPI_THREAD_MULTIPLE ? required : MPI_THREAD_MULTIPLE;
    smpi_connect();
    if (thread_level == MPI_THREAD_MULTIPLE)
        smpi_allow_threads();
    return PMPI_Init(argc, argv);
}

int PMPI_Finalize(void)
{
    int result = forward_MPI_Finalize();
    smpi_is_finalized = 1;
    if (!open_sessions)
        smpi_end_closures();
    return result;
}

int PMPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
    int result = forward_MPI_Session_init(info, errhandler, session);
    open_sessions += result == MPI_SUCCESS;
    return result;
}

int PMPI_Session_finalize(MPI_Session *session)
{
    int result = forward_MPI_Session_finalize(session);
    open_sessions -= result == MPI_SUCCESS;
    return result;
}

/* What the communicators that were last asked about have said: each word is a handle above its answer, so that
 * threads need no lock. A handle is not used again after its free. */
enum { KNOWN_COMMS = 64 };
static _Atomic uint64_t known_ranks[KNOWN_COMMS], known_sizes[KNOWN_COMMS];

static int ask_once(int (*forward)(MPI_Comm, int *), MPI_Comm comm, _Atomic uint64_t *known, int *value)
{
    _Atomic uint64_t *slot = &known[(unsigned)comm % KNOWN_COMMS];
    uint64_t kept = *slot;
    int result = MPI_SUCCESS;
    if (comm && kept >> 32 == (uint32_t)comm && value && !smpi_is_finalized)
        *value = (int)kept;
    else if ((result = forward(comm, value)) == MPI_SUCCESS)
        *slot = (uint64_t)comm << 32 | (uint32_t)*value;
    return result;
}

int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
    return ask_once(forward_MPI_Comm_rank, comm, known_ranks, rank);
}

int PMPI_Comm_size(MPI_Comm comm, int *size)
{
    return ask_once(forward_MPI_Comm_size, comm, known_sizes, size);
}

static int free_comm(int (*forward)(MPI_Comm *), MPI_Comm *comm)
{
    unsigned freed = comm ? *comm : MPI_COMM_NULL;
    int result = forward(comm);
    known_ranks[freed % KNOWN_COMMS] = known_sizes[freed % KNOWN_COMMS] = 0;
    return result;
}

int PMPI_Comm_free(MPI_Comm *comm) { return free_comm(forward_MPI_Comm_free, comm); }
int PMPI_Comm_disconnect(MPI_Comm *comm) { return free_comm(forward_MPI_Comm_disconnect, comm); }

int PMPI_Type_size(MPI_Datatype datatype, int *size)
{
    if (!smpi_basic_size(datatype) || !size)
        return forward_MPI_Type_size(datatype, size);
    *size = smpi_basic_size(datatype);
    return MPI_SUCCESS;
}

int PMPI_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count)
{
    int size = smpi_basic_size(datatype);
    if (!size || !count || status <= MPI_STATUS_IGNORE || status->smpi_bytes_low < 0 || status->smpi_bytes_high > 1)
        return forward_MPI_Get_count(status, datatype, count);
    *count = status->smpi_bytes_low % size ? MPI_UNDEFINED : status->smpi_bytes_low / size;
    return MPI_SUCCESS;
}

int PMPI_Get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

/* This is not the standard ABI. */
int PMPI_Abi_get_version(int *major, int *minor)
{
    *major = *minor = -1;
    return MPI_SUCCESS;
}

int PMPI_Get_library_version(char *version, int *length)
{
    *length = sprintf(version, "smpi %s", SMPI_RELEASE);
    return MPI_SUCCESS;
}

#define GIVE(place, value) return (place) ? (*(place) = (value), MPI_SUCCESS) : MPI_ERR_ARG

int PMPI_Initialized(int *flag) { GIVE(flag, is_initialized); }
int PMPI_Finalized(int *flag) { GIVE(flag, smpi_is_finalized); }
int PMPI_Query_thread(int *provided) { GIVE(provided, thread_level); }
int PMPI_Is_thread_main(int *flag) { GIVE(flag, !!pthread_equal(pthread_self(), main_thread)); }
int PMPI_Comm_get_parent(MPI_Comm *parent) { GIVE(parent, MPI_COMM_NULL); }
int PMPI_Get_address(const void *location, MPI_Aint *address) { GIVE(address, (MPI_Aint)location); }
int PMPI_Address(void *location, MPI_Aint *address) { GIVE(address, (MPI_Aint)location); }
int PMPI_Status_c2f(const MPI_Status *c_status, MPI_Fint *f_status) { GIVE((MPI_Status *)f_status, *c_status); }
int PMPI_Status_f2c(const MPI_Fint *f_status, MPI_Status *c_status) { GIVE(c_status, *(const MPI_Status *)f_status); }
int PMPI_Status_c2f08(const MPI_Status *from, MPI_F08_status *to) { GIVE(to, *from); }
int PMPI_Status_f082c(const MPI_F08_status *from, MPI_Status *to) { GIVE(to, *from); }
int PMPI_Status_f2f08(const MPI_Fint *from, MPI_F08_status *to) { return PMPI_Status_f2c(from, to); }
int PMPI_Status_f082f(const MPI_F08_status *from, MPI_Fint *to) { return PMPI_Status_c2f(from, to); }
int PMPI_Pcontrol(const int level, ...) { return (void)level, MPI_SUCCESS; }
double PMPI_Wtick(void) { return 1e-9; }
MPI_Aint PMPI_Aint_add(MPI_Aint base, MPI_Aint disp) { return (uint64_t)base + disp; }
MPI_Aint PMPI_Aint_diff(MPI_Aint addr1, MPI_Aint addr2) { return (uint64_t)addr1 - addr2; }

#define STATUS_FIELD(name, field) \
    int PMPI_Status_get_##name(const MPI_Status *status, int *value) { GIVE(status ? value : NULL, status->field); } \
    int PMPI_Status_set_##name(MPI_Status *status, int value) { GIVE(status ? &status->field : NULL, value); }
STATUS_FIELD(source, MPI_SOURCE) STATUS_FIELD(tag, MPI_TAG) STATUS_FIELD(error, MPI_ERROR)

#define CONVERSIONS(name, type) \
    MPI_Fint PMPI_##name##_c2f(type handle) { return (intptr_t)handle; } \
    MPI_Fint PMPI_##name##_toint(type handle) { return (intptr_t)handle; } \
    type PMPI_##name##_f2c(MPI_Fint number) { return (type)(intptr_t)number; } \
    type PMPI_##name##_fromint(int number) { return (type)(intptr_t)number; }
CONVERSIONS(Comm, MPI_Comm) CONVERSIONS(Type, MPI_Datatype) CONVERSIONS(Errhandler, MPI_Errhandler)
CONVERSIONS(File, MPI_File) CONVERSIONS(Group, MPI_Group) CONVERSIONS(Info, MPI_Info) CONVERSIONS(Message, MPI_Message)
CONVERSIONS(Op, MPI_Op) CONVERSIONS(Request, MPI_Request) CONVERSIONS(Session, MPI_Session) CONVERSIONS(Win, MPI_Win)

/* The probe has the functions of `smpi_check.h`. An executable that is not relocatable finds them only if they link. */
SMPI_EXPORT int MPI_Smpi_check_begin(void) { return MPI_ERR_OTHER; }
SMPI_EXPORT int MPI_Smpi_check_end(long *live) { return (void)live, MPI_ERR_OTHER; }

SMPI_LOCAL_ALIASES
