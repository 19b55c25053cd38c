/* Handles, constants, error codes and statuses, from the program's interface to MPICH's and back. */
#include "interfaces.h"
#include "translation.h"

#include <pthread.h>
#include <unistd.h>

/* It is no constant, handle or rank of the simulator, and has a bit that no flag has. */
enum { INVALID = -0x40000000 };

size_t smpi_status_bytes;
const MPI_Status smpi_unwritten_status = {SMPI_UNWRITTEN, SMPI_UNWRITTEN, SMPI_UNWRITTEN, SMPI_UNWRITTEN, SMPI_UNWRITTEN};

static struct {
    struct smpi_constant *start, *end;
} families[SMPI_FAMILIES];
static int last_code, other_error;

#define EACH(constant, family) for (struct smpi_constant *constant = families[family].start; constant < families[family].end; constant++)

void smpi_stop(const char *problem)
{
    dprintf(2, "smpi: %s\n", problem);
    _exit(2);
}

void smpi_add_constant(enum smpi_family family, const char *name, int64_t own, int64_t programs)
{
    static struct smpi_constant *next = smpi_constants;
    if (!families[family].start)
        families[family].start = next;
    *next = (struct smpi_constant){name, own, programs};
    families[family].end = ++next;
}

static void add_constants(void)
{
    int is_standard = smpi_probe_interface() == SMPI_STANDARD;
    smpi_add_constants(is_standard);
    smpi_status_bytes = (is_standard ? (struct smpi_abi)SMPI_STANDARD_ABI : (struct smpi_abi)SMPI_OPEN_MPI_ABI).status_bytes;
    last_code = smpi_outward(SMPI_ERROR, MPI_ERR_LASTCODE);
    other_error = smpi_outward(SMPI_ERROR, MPI_ERR_OTHER);
}

enum smpi_interface smpi_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!smpi_probe_interface)
        smpi_stop("this process has no simulator; start it with `smpi run`");
    enum smpi_interface interface = smpi_probe_interface();
    if (interface != SMPI_MPICH)
        pthread_once(&once, add_constants);
    return interface;
}

static int is_handle(enum smpi_family family)
{
    return family <= SMPI_FILE;
}

static int is_flags(enum smpi_family family)
{
    return family >= SMPI_ASSERTIONS;
}

static int64_t flags_inward(enum smpi_family family, int flags)
{
    int own = 0;
    EACH(flag, family) {
        own |= flags & flag->programs ? flag->own : 0;
        flags &= ~flag->programs;
    }
    return flags ? INVALID : own;
}

/* The call then fails as for any invalid argument. */
static int64_t refuse(const struct smpi_constant *constant)
{
    dprintf(2, "smpi: %s is not supported by the simulator\n", constant->name);
    return INVALID;
}

int64_t smpi_inward(enum smpi_family family, int64_t value)
{
    if (smpi_programs_bytes(family) == sizeof(int))
        value = (int)value;
    if (is_flags(family))
        return flags_inward(family, value);
    int means_something_else = 0;
    EACH(constant, family) {
        if (constant->programs == value)
            return constant->own != SMPI_ABSENT ? constant->own : family == SMPI_ERROR ? MPI_ERR_OTHER : refuse(constant);
        means_something_else |= constant->own == value;
    }
    /* A handle that the simulator has made is the same 32 bits on both sides, and one of the highest two is set. */
    if (is_handle(family))
        return value >> 30 && !(value >> 32) ? (int)value : INVALID;
    if (family == SMPI_ERROR && value > last_code && value - last_code <= MPI_ERR_LASTCODE)
        return MPI_ERR_LASTCODE + value - last_code;
    return means_something_else ? INVALID : value;
}

int64_t smpi_outward(enum smpi_family family, int64_t value)
{
    if (is_handle(family) || smpi_own_bytes(family) == sizeof(int))
        value = (int)value;
    int64_t flags = 0;
    EACH(constant, family) {
        if (is_flags(family))
            flags |= value & constant->own ? constant->programs : 0;
        else if (constant->own == value)
            return constant->programs != SMPI_ABSENT ? constant->programs : family == SMPI_ERROR ? other_error : INVALID;
    }
    if (family == SMPI_ERROR && value > MPI_ERR_LASTCODE)
        return last_code + value - MPI_ERR_LASTCODE;
    return is_flags(family) ? flags : is_handle(family) ? (uint32_t)value : value;
}

const void *smpi_lasting(enum smpi_family family, int value)
{
    /* Its low half comes first, so it does for an `int`. */
    EACH(constant, family)
        if (constant->own == value)
            return &constant->programs;
    return NULL;
}

int64_t smpi_first_of(enum smpi_family family)
{
    return families[family].start->programs;
}

MPI_Status smpi_status_inward(const struct smpi_status *status)
{
    return (MPI_Status){status->bytes_low, status->bytes_high << 1 | !!status->is_cancelled, smpi_inward(SMPI_RANK, status->source),
                        smpi_inward(SMPI_TAG, status->tag), smpi_inward(SMPI_ERROR, status->error)};
}

void smpi_status_outward(const MPI_Status *status, const MPI_Status *before, struct smpi_status *to)
{
    if (status->MPI_SOURCE != before->MPI_SOURCE)
        to->source = smpi_outward(SMPI_RANK, status->MPI_SOURCE);
    if (status->MPI_TAG != before->MPI_TAG)
        to->tag = smpi_outward(SMPI_TAG, status->MPI_TAG);
    if (status->MPI_ERROR != before->MPI_ERROR)
        to->error = smpi_outward(SMPI_ERROR, status->MPI_ERROR);
    if (status->smpi_bytes_low != before->smpi_bytes_low || status->smpi_bytes_high != before->smpi_bytes_high) {
        to->is_cancelled = status->smpi_bytes_high & 1;
        to->bytes_low = status->smpi_bytes_low;
        to->bytes_high = (uint32_t)status->smpi_bytes_high >> 1;
    }
}
