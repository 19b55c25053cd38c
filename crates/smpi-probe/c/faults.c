/* A site is a call stack. The sweep names one by its key, and the turn at which it fails on each rank. */
#include "faults.h"
#include "calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* MPI_ERR_INTERN in MPICH's interface, and MPI_ERR_OTHER in the others. */
enum { INJECTED_ERROR = 16 };

int smpi_has_faults;
static uint64_t failing_key, failing_turn;

void smpi_join_sweep(void)
{
    const char *asked = getenv("SMPI_SWEEP");
    char *fault = getenv("SMPI_FAULT");
    smpi_header->asked = asked ? strtoull(asked, NULL, 10) : 0;
    if (fault) {
        failing_key = strtoull(fault, &fault, 16);
        failing_turn = *fault == ':' ? strtoull(fault + 1, NULL, 10) : 1;
        smpi_header->asked |= 1 << SMPI_ASKED_FAULT;
    }
    smpi_has_faults = failing_key || smpi_header->asked >> SMPI_ASKED_SITES & 1;
}

/* Counts a turn of the site, and returns whether it fails. Needs the lock. */
static int fails(const char *call, uint32_t stack)
{
    struct smpi_tally *tally = stack ? smpi_tally_of(SMPI_COUNTED_SITES, SMPI_KIND_MEMORY, call, stack) : NULL;
    return tally && ++tally->objects.value == failing_turn && ((struct smpi_stack *)smpi_entry_at(stack))->key == failing_key;
}

size_t smpi_bytes_or_too_many(size_t bytes, const char *call, const uintptr_t *caller)
{
    if (!smpi_recording || smpi_busy || !bytes)
        return bytes;
    struct smpi_site site = smpi_lock_at_site(caller);
    int is_programs = site.maker == SMPI_LAYER_EXECUTABLE || site.maker == SMPI_LAYER_LIBRARY;
    int is_failing = is_programs && !site.is_mpis_work && fails(call, site.stack);
    smpi_unlock();
    return is_failing ? (size_t)1 << 62 : bytes;
}

/* A program that cannot let go of something has no better course. */
static int lets_go(const struct smpi_function *function)
{
    for (size_t index = 0; index < function->handle_count; index++)
        if (function->handles[index].role == SMPI_ROLE_FREES || function->handles[index].role == SMPI_ROLE_COMPLETES)
            return 1;
    enum smpi_effect effect = function->effect;
    return effect == SMPI_EFFECT_FINALIZE || effect == SMPI_EFFECT_ABORT || effect == SMPI_EFFECT_CANCEL ||
           effect == SMPI_EFFECT_DETACH || effect == SMPI_EFFECT_DELETE_ATTRIBUTE;
}

/* The object whose handler gets the errors of a call. */
struct subject {
    enum smpi_kind kind;
    smpi_word handle;
};

static int returns_errors(struct subject subject)
{
    smpi_word handler = 0, to = (smpi_word)&handler;
    if (subject.kind == SMPI_KIND_COMM && subject.handle == smpi_abi.comm_null)
        return 0;
    int error = subject.kind == SMPI_KIND_FILE  ? SMPI_ASK(File_get_errhandler, subject.handle, to)
                : subject.kind == SMPI_KIND_WIN ? SMPI_ASK(Win_get_errhandler, subject.handle, to)
                                                : SMPI_ASK(Comm_get_errhandler, subject.handle, to);
    if (error)
        return 0;
    int returns = handler == smpi_abi.errors_return || !smpi_is_null_or_predefined(SMPI_KIND_ERRHANDLER, handler);
    SMPI_ASK(Errhandler_free, to);
    return returns;
}

static struct subject subject_of(const struct smpi_call *call)
{
    struct subject subject = {SMPI_KIND_COMM, 0};
    for (size_t index = call->function->handle_count; index--;) {
        const struct smpi_parameter *parameter = &call->function->handles[index];
        enum smpi_kind kind = parameter->kind;
        if (kind == SMPI_KIND_FILE && parameter->role == SMPI_ROLE_CREATES)
            return (struct subject){kind, smpi_abi.file_null};
        if ((kind == SMPI_KIND_COMM || kind == SMPI_KIND_WIN || kind == SMPI_KIND_FILE) && parameter->shape == SMPI_SHAPE_VALUE)
            subject = (struct subject){kind, smpi_handle_in(kind, call->arguments[parameter->position])};
    }
    /* With no object, it is the world's handler up to MPI 3, and that of MPI_COMM_SELF from then on. */
    if (!subject.handle && subject.kind == SMPI_KIND_COMM)
        subject.handle = returns_errors((struct subject){SMPI_KIND_COMM, smpi_abi.world}) ? smpi_abi.world : smpi_abi.self;
    return subject;
}

int smpi_injected_error(struct smpi_call *call)
{
    if (smpi_header->phase != SMPI_PHASE_RUNNING || lets_go(call->function))
        return 0;
    struct smpi_site site = smpi_site_of(call);
    if (site.is_mpis_work || site.is_in_callback)
        return 0;
    struct subject subject = subject_of(call);
    if (!returns_errors(subject))
        return 0;
    smpi_lock();
    int is_failing = fails(call->name, site.stack);
    smpi_unlock();
    if (!is_failing)
        return 0;
    if (subject.kind == SMPI_KIND_WIN)
        SMPI_ASK(Win_call_errhandler, subject.handle, INJECTED_ERROR);
    else if (subject.kind == SMPI_KIND_COMM)
        SMPI_ASK(Comm_call_errhandler, subject.handle, INJECTED_ERROR);
    /* Open MPI takes the null file for a mistake of the caller's. */
    else if (subject.handle != smpi_abi.file_null)
        SMPI_ASK(File_call_errhandler, subject.handle, INJECTED_ERROR);
    return INJECTED_ERROR;
}

void smpi_exit_after_fault(void)
{
    if (failing_key && smpi_header->phase == SMPI_PHASE_FINALIZED && !smpi_abi.is_simulator) {
        fflush(NULL);
        _exit(0);
    }
}
