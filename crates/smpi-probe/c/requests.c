/* Requests: which ones a wait or a test has completed, and a value of its own for each. */
#include "facts.h"
#include "handles.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STAND_INS = 1024 };

static int stand_ins;
/* Whether any request has needed its status. Until then, a program's MPI_STATUS_IGNORE is passed on as it is. */
static int wants_statuses;

static smpi_word request_at(smpi_word array, size_t index)
{
    return smpi_handle_at(SMPI_KIND_REQUEST, array, index);
}

static struct smpi_holder *holder_of(smpi_word request)
{
    return smpi_holder_of(smpi_key_of(SMPI_KIND_REQUEST, request));
}

static int give_status(void *saved, int *status)
{
    memcpy(status, saved, smpi_abi.status_bytes);
    status[smpi_abi.error_word] = SMPI_SUCCESS;
    return SMPI_SUCCESS;
}

static int free_status(void *saved)
{
    __atomic_sub_fetch(&stand_ins, 1, __ATOMIC_RELAXED);
    free(saved);
    return SMPI_SUCCESS;
}

static int ignore_cancel(void *saved, int is_complete)
{
    (void)saved, (void)is_complete;
    return SMPI_SUCCESS;
}

/* Transfers that finish at once all get one shared request. A finished generalized request with the same status does as
 * well, and has a value of its own. Their number is bounded, since unlike the shared one they use up the MPI's own
 * tables if the program leaks them. */
SMPI_SELDOM static void replace_by_stand_in(smpi_word variable)
{
    smpi_busy++;
    smpi_word saved = (smpi_word)calloc(1, sizeof(struct smpi_status)), stand_in = 0;
    smpi_busy--;
    int is_complete = 0;
    if (saved)
        SMPI_ASK(Request_get_status, request_at(variable, 0), (smpi_word)&is_complete, saved);
    if (!is_complete || (int)SMPI_ASK(Grequest_start, (smpi_word)give_status, (smpi_word)free_status, (smpi_word)ignore_cancel,
                                      saved, (smpi_word)&stand_in)) {
        free((void *)saved);
        return;
    }
    __atomic_add_fetch(&stand_ins, 1, __ATOMIC_RELAXED);
    SMPI_ASK(Wait, variable, saved);
    SMPI_ASK(Grequest_complete, stand_in);
    memcpy((void *)variable, &stand_in, smpi_abi.handle_bytes);
}

void smpi_created_request(struct smpi_call *call, smpi_word variable, const struct smpi_transfer *transfer)
{
    struct smpi_site site = smpi_site_of(call);
    smpi_lock();
    const struct smpi_holder *other = holder_of(request_at(variable, 0));
    int is_shared = other && (other->tally->stack != site.stack || other->older);
    wants_statuses |= smpi_needs_status(transfer);
    smpi_unlock();
    if (is_shared && !call->function->is_persistent && !site.is_mpis_work && !site.is_in_callback &&
        __atomic_load_n(&stand_ins, __ATOMIC_RELAXED) < MOST_STAND_INS)
        replace_by_stand_in(variable);
    smpi_created(call, SMPI_KIND_REQUEST, request_at(variable, 0), variable, 0, transfer);
}

void smpi_started(smpi_word request)
{
    smpi_lock();
    struct smpi_holder *holder = holder_of(request);
    if (holder) {
        smpi_transfer_started(&holder->transfer);
        wants_statuses |= smpi_needs_status(&holder->transfer);
    }
    smpi_unlock();
    if (smpi_checks_misuse)
        smpi_restart_buffers(smpi_key_of(SMPI_KIND_REQUEST, request));
}

void smpi_cancelling(smpi_word request)
{
    smpi_lock();
    struct smpi_holder *holder = holder_of(request);
    if (holder)
        wants_statuses = holder->transfer.is_cancelled = 1;
    smpi_unlock();
}

SMPI_SELDOM static void *take_room(size_t bytes)
{
    smpi_busy++;
    void *room = malloc(bytes);
    smpi_busy--;
    return room;
}

SMPI_SELDOM void smpi_free_room(void *room)
{
    free(room);
}

void smpi_before_completing(struct smpi_call *call, struct smpi_completing *completing, smpi_word requests, int count)
{
    int has_many = smpi_has(call, SMPI_MEANING_STATUSES);
    enum smpi_meaning meaning = has_many ? SMPI_MEANING_STATUSES : SMPI_MEANING_STATUS;
    smpi_word none = smpi_abi.status_ignore, *statuses = smpi_has(call, meaning) ? smpi_argument(call, meaning) : &none;
    int lends_statuses = statuses != &none && *statuses == smpi_abi.status_ignore && __atomic_load_n(&wants_statuses, __ATOMIC_RELAXED);
    completing->requests = requests;
    completing->count = requests && count > 0 ? count : 0;
    completing->serial = __atomic_load_n(&smpi_serial, __ATOMIC_RELAXED);
    size_t status_bytes = lends_statuses ? (has_many ? completing->count : 1) * sizeof(struct smpi_status) : 0;
    size_t bytes = status_bytes + completing->count * smpi_abi.handle_bytes;
    char *room = (char *)completing->few;
    if (bytes > SMPI_FEW_STATUSES * sizeof *completing->few)
        room = completing->allocated = take_room(bytes);
    if (!room) {
        smpi_header->error = ENOMEM;
        completing->count = 0;
        return;
    }
    if (lends_statuses)
        *statuses = (smpi_word)room;
    completing->statuses = *statuses == smpi_abi.status_ignore ? 0 : *statuses;
    completing->before = (smpi_word)room + status_bytes;
    if (completing->count)
        memcpy((void *)completing->before, (void *)requests, completing->count * smpi_abi.handle_bytes);
}

/* `status` is its place among the statuses, or -1 if it has none that can be trusted. */
static void complete(struct smpi_call *call, const struct smpi_completing *completing, size_t index, int64_t status)
{
    smpi_word request = request_at(completing->before, index), variable = completing->requests + index * smpi_abi.handle_bytes;
    if (request == smpi_abi.request_null)
        return;
    int reads_status = status >= 0 && completing->statuses && __atomic_load_n(&wants_statuses, __ATOMIC_RELAXED);
    struct smpi_holder ended, *persistent;
    ended.transfer.is_active = 0;
    smpi_lock();
    if (request_at(completing->requests, index) == smpi_abi.request_null) {
        smpi_let_go(call, SMPI_KIND_REQUEST, request, variable, completing->serial, reads_status ? &ended : NULL);
    } else if (status >= 0 && (persistent = holder_of(request))) {
        if (reads_status)
            ended = *persistent;
        persistent->transfer.is_active = 0;
    }
    smpi_unlock();
    smpi_release_buffers(smpi_key_of(SMPI_KIND_REQUEST, request), status >= 0 ? call : NULL);
    if (ended.transfer.is_active)
        smpi_transfer_completed(&ended.transfer, (const int *)(completing->statuses + status * smpi_abi.status_bytes));
}

void smpi_after_completing(struct smpi_call *call, struct smpi_completing *completing, int has_failed)
{
    if (!has_failed && !smpi_has_succeeded(call))
        return;
    smpi_site_of(call);
    if (!has_failed && smpi_has(call, SMPI_MEANING_OUTCOUNT)) {
        for (int done = 0; done < *smpi_ints(call, SMPI_MEANING_OUTCOUNT); done++)
            complete(call, completing, smpi_ints(call, SMPI_MEANING_INDICES)[done], done);
    } else if (!has_failed && smpi_has(call, SMPI_MEANING_INDEX)) {
        if ((size_t)*smpi_ints(call, SMPI_MEANING_INDEX) < completing->count)
            complete(call, completing, *smpi_ints(call, SMPI_MEANING_INDEX), 0);
    } else {
        for (size_t index = 0; index < completing->count; index++)
            complete(call, completing, index, has_failed ? -1 : (int64_t)index);
    }
}
