/* What happens around every MPI call. The table says which parts apply to each.
 *
 * The description is passed beside the call, so that the copy for a frequent call can drop all other parts early. */
#include "blocked.h"
#include "faults.h"
#include "heap.h"
#include "process.h"

#include <errno.h>

/* What a call has to keep from before the MPI's function to after it. */
struct around {
    struct smpi_completing completing;
    int is_completing;
    struct smpi_holder freed;
    struct smpi_attachment *attachments;
    smpi_word freed_variable, made_or_freed;
    struct smpi_status *statuses; /* room for a few */
    struct smpi_data *data;
    size_t buffers;
    int has_data, is_blocking;
    struct smpi_team collective;
    smpi_word request; /* the variable of the one that it creates */
    uint64_t subject; /* the key of its first handle, or of the one that it creates */
};

static struct behind {
    void *real, *tool, *stand_in;
    int has_looked_for_tool;
    uint32_t name; /* the number of its text */
    int is_plain; /* the MPI's function is known, and neither a tool nor a fault comes before it */
} behind[SMPI_FUNCTIONS];

SMPI_FREQUENT struct smpi_site smpi_site_at(const uintptr_t *caller)
{
    struct smpi_site site = smpi_lock_at_site(caller);
    smpi_unlock();
    /* Inside the MPI, waiting for an interpreter's lock while holding the MPI's could deadlock. */
    if (smpi_script_frames)
        site.stack = smpi_with_script(site.stack, !site.is_in_callback && !smpi_current_call);
    return site;
}

static size_t length_of(const struct smpi_call *call, const struct smpi_parameter *parameter)
{
    int length = parameter->length ? (int)call->arguments[parameter->length - 1] : parameter->shape != SMPI_SHAPE_ARRAY;
    return length > 0 && call->arguments[parameter->position] ? length : 0;
}

static smpi_word handle_of(const struct smpi_call *call, const struct smpi_parameter *parameter, size_t index)
{
    smpi_word argument = call->arguments[parameter->position];
    return parameter->shape == SMPI_SHAPE_VALUE ? smpi_handle_in(parameter->kind, argument) : smpi_handle_at(parameter->kind, argument, index);
}

/* A free is noted before the call, since another thread may get the same handle right after it. */
static void before_free(struct smpi_call *call, const struct smpi_parameter *parameter, struct around *around)
{
    smpi_word handle = around->made_or_freed = handle_of(call, parameter, 0);
    around->freed_variable = parameter->shape == SMPI_SHAPE_VALUE ? 0 : call->arguments[parameter->position];
    smpi_site_of(call);
    smpi_lock();
    smpi_let_go(call, parameter->kind, handle, around->freed_variable, UINT64_MAX, &around->freed);
    if (around->freed.tally && smpi_attachments.count && !smpi_holder_of(around->freed.key))
        around->attachments = smpi_take_attachments(around->freed.key);
    if (parameter->kind == SMPI_KIND_DATATYPE && !smpi_holder_of(smpi_key_of(parameter->kind, handle)))
        smpi_forget_type(handle);
    if (parameter->kind == SMPI_KIND_COMM || parameter->kind == SMPI_KIND_WIN)
        smpi_forget_team(parameter->kind, handle);
    smpi_unlock();
    if (smpi_checks_misuse && (parameter->kind == SMPI_KIND_REQUEST || parameter->kind == SMPI_KIND_WIN))
        smpi_forget_buffers(smpi_key_of(parameter->kind, handle));
}

static void after_free(struct around *around, int has_failed)
{
    smpi_lock();
    if (has_failed)
        smpi_take_back(around->freed, around->freed_variable);
    else
        smpi_transfer_abandoned(&around->freed.transfer);
    if (around->attachments)
        smpi_settle_attachments(around->freed.key, around->attachments, !has_failed);
    smpi_unlock();
}

static int is_permanent(enum smpi_kind kind, smpi_word handle)
{
    return kind == SMPI_KIND_COMM ? handle == smpi_abi.world : kind == SMPI_KIND_DATATYPE && smpi_known_basic_type(handle);
}

static void before_handle(struct smpi_call *call, const struct smpi_parameter *parameter, struct around *around)
{
    enum smpi_role role = parameter->role;
    if (role == SMPI_ROLE_CREATES || role == SMPI_ROLE_OUT)
        return;
    size_t length = length_of(call, parameter);
    /* A real MPI reuses requests at once and predefines some, so a stale one cannot be told. */
    int may_be_stale = parameter->kind != SMPI_KIND_REQUEST || smpi_abi.is_simulator;
    for (size_t index = 0; may_be_stale && index < length; index++)
        if (!is_permanent(parameter->kind, handle_of(call, parameter, index)))
            smpi_using(call, parameter->kind, handle_of(call, parameter, index),
                       role == SMPI_ROLE_FREES ? SMPI_COUNTED_DOUBLE_FREES : SMPI_COUNTED_USES_AFTER_FREE);
    if (length && parameter == call->function->handles)
        around->subject = smpi_key_of(parameter->kind, handle_of(call, parameter, 0));
    if (length && role == SMPI_ROLE_FREES)
        before_free(call, parameter, around);
    if (length && call->function->effect == SMPI_EFFECT_CANCEL)
        smpi_cancelling(handle_of(call, parameter, 0));
    if (role == SMPI_ROLE_COMPLETES) {
        smpi_before_completing(call, &around->completing, call->arguments[parameter->position], length);
        around->is_completing = 1;
    }
}

static int changes_phase(const struct smpi_function *function)
{
    enum smpi_effect effect = function->effect;
    return effect == SMPI_EFFECT_INIT || effect == SMPI_EFFECT_FINALIZE || effect == SMPI_EFFECT_OPEN_SESSION ||
           effect == SMPI_EFFECT_CLOSE_SESSION;
}

static void find_data(const struct smpi_function *function, struct smpi_call *call, struct around *around)
{
    if (function->traffic.buffer_count && !around->has_data)
        around->buffers = smpi_data_of(call, around->data);
    around->has_data = 1;
}

SMPI_SELDOM static uint32_t record_name(size_t number)
{
    smpi_lock();
    behind[number].name = smpi_record_text(smpi_functions[number].profiling_name + 1);
    smpi_unlock();
    return behind[number].name;
}

/* Whether the checks for misuse apply to a call that involves other ranks. */
static int is_checked(const struct smpi_function *function, struct smpi_call *call)
{
    int is_running = smpi_header->phase == SMPI_PHASE_RUNNING || smpi_header->phase == SMPI_PHASE_FINALIZING;
    /* An interpreter may be gone by the time of MPI_Finalize. */
    return smpi_checks_misuse && is_running && (function->effect == SMPI_EFFECT_FINALIZE || !smpi_site_of(call).is_mpis_work);
}

static void before(size_t number, const struct smpi_function *function, struct smpi_call *call, struct around *around)
{
    if (function->needs_site)
        smpi_site_of(call);
    if ((function->has_window || (function->may_signal && smpi_followed_windows)) && is_checked(function, call))
        around->collective = smpi_before_signal(*call);
    for (unsigned positions = function->callbacks; positions; positions &= positions - 1)
        if (call->arguments[__builtin_ctz(positions)])
            smpi_note_callback((void *)call->arguments[__builtin_ctz(positions)]);
#pragma GCC unroll 6
    for (size_t index = 0; index < function->handle_count; index++)
        before_handle(call, &function->handles[index], around);
    if (function->traffic.form && is_checked(function, call)) {
        find_data(function, call, around);
        around->collective = smpi_note_collective(call, around->data, around->buffers);
    }
    if (function->may_block && is_checked(function, call)) {
        find_data(function, call, around);
        smpi_enter_blocking(call, behind[number].name ? behind[number].name : record_name(number), around->collective, around->data,
                            around->buffers, &around->completing);
        around->is_blocking = 1;
    }
    /* Only the status tells what a wildcard has matched. */
    if (smpi_has(call, SMPI_MEANING_SOURCE) && smpi_has(call, SMPI_MEANING_STATUS) &&
        *smpi_argument(call, SMPI_MEANING_STATUS) == smpi_abi.status_ignore &&
        (smpi_int(call, SMPI_MEANING_SOURCE) == smpi_abi.any_source || smpi_int(call, SMPI_MEANING_RECEIVE_TAG) == smpi_abi.any_tag))
        *smpi_argument(call, SMPI_MEANING_STATUS) = (smpi_word)around->statuses;
    if (function->effect == SMPI_EFFECT_ABORT)
        smpi_ending(SMPI_ENDING_ABORT, smpi_int(call, SMPI_MEANING_ERROR_CODE));
    if (changes_phase(function))
        smpi_before_phase_change(call);
}

/* Counts the messages of a call. Returns the half that its request stands for, and sets the peer of its step. */
static struct smpi_transfer note_messages(struct smpi_call *call, const struct smpi_data *data, size_t count, uint64_t *peer)
{
    struct smpi_transfer send = smpi_transfer_of(call, SMPI_SENDS), receive = smpi_transfer_of(call, SMPI_RECEIVES);
    if (!send.way && !receive.way)
        return send;
    for (const struct smpi_data *buffer = data; buffer < data + count && buffer < data + call->function->traffic.buffer_count; buffer++) {
        if (buffer->is_written)
            receive.payload = smpi_payload_of(buffer);
        if (!buffer->is_written || call->function->traffic.buffer_count == 1)
            send.payload = smpi_payload_of(buffer);
    }
    if (!call->function->is_persistent) {
        smpi_lock();
        smpi_transfer_started(&send);
        smpi_transfer_started(&receive);
        smpi_unlock();
    }
    int has_status = smpi_has(call, SMPI_MEANING_STATUS) && *smpi_argument(call, SMPI_MEANING_STATUS) != smpi_abi.status_ignore;
    int source = smpi_transfer_completed(&receive, has_status ? smpi_ints(call, SMPI_MEANING_STATUS) : NULL);
    *peer = 2 + (receive.way ? source : send.peer);
    return receive.way ? receive : send;
}

static void note_step(const struct smpi_function *function, struct smpi_call *call, uint64_t peer)
{
    enum smpi_step step = function->step;
    if (smpi_site_of(call).is_mpis_work || (smpi_has(call, SMPI_MEANING_OUTCOUNT) && *smpi_ints(call, SMPI_MEANING_OUTCOUNT) <= 0))
        return;
    if (step == SMPI_STEP_SYNCHRONIZES || function->traffic.posts_synchronization)
        smpi_note_synchronization(call);
    smpi_lock();
    if (function->creates_request)
        smpi_step_post(call->site.stack, peer);
    else if (step != SMPI_STEP_COMPLETES)
        smpi_step_start();
    if (step != SMPI_STEP_POSTS)
        smpi_step_complete(call->site.stack, peer);
    smpi_unlock();
}

/* The calls that take a datatype or a file apart give a mix of derived and predefined datatypes. */
SMPI_SELDOM static void after_decoding(struct smpi_call *call, const struct smpi_parameter *parameter)
{
    int64_t length = parameter->shape == SMPI_SHAPE_ARRAY ? smpi_parts_of_datatype(handle_of(call, call->function->handles, 0)) : 1;
    for (int64_t index = 0; index < length; index++)
        if (smpi_parts_of_datatype(handle_of(call, parameter, index)) >= 0)
            smpi_created(call, SMPI_KIND_DATATYPE, handle_of(call, parameter, index),
                         call->arguments[parameter->position] + index * smpi_abi.handle_bytes, 0, NULL);
}

static void after_handle(const struct smpi_function *function, struct smpi_call *call, const struct smpi_parameter *parameter,
                         struct around *around, const struct smpi_transfer *transfer)
{
    enum smpi_kind kind = parameter->kind;
    smpi_word variable = call->arguments[parameter->position];
    for (size_t index = 0; parameter->role == SMPI_ROLE_STARTS && index < length_of(call, parameter); index++)
        smpi_started(handle_of(call, parameter, index));
    /* Of several, it is not worth telling which are complete. */
    if (kind == SMPI_KIND_REQUEST && (function->effect == SMPI_EFFECT_PEEK || function->effect == SMPI_EFFECT_CANCEL))
        for (size_t index = 0; index < length_of(call, parameter); index++)
            smpi_release_buffers(smpi_key_of(kind, handle_of(call, parameter, index)), NULL);
    /* The tool interface lets a caller leave out any result. */
    if (parameter->role == SMPI_ROLE_OUT && length_of(call, parameter))
        smpi_lent(kind, handle_of(call, parameter, 0));
    if (parameter->role != SMPI_ROLE_CREATES || !variable)
        return;
    if (function->effect == SMPI_EFFECT_DECODE) {
        after_decoding(call, parameter);
    } else if (kind == SMPI_KIND_REQUEST) {
        smpi_created_request(call, variable, transfer);
        around->request = variable;
    } else {
        smpi_word handle = around->made_or_freed = smpi_handle_at(kind, variable, 0);
        smpi_created(call, kind, handle, variable, kind == SMPI_KIND_MEMORY ? *smpi_argument(call, SMPI_MEANING_SIZE) : 0, NULL);
        around->subject = smpi_key_of(kind, handle);
        if (kind == SMPI_KIND_DATATYPE && smpi_checks_misuse)
            smpi_made_type(call, handle);
        if (function->traffic.makes_team)
            smpi_made_team(call, kind, handle);
        if (function->traffic.makes_team && kind == SMPI_KIND_WIN && smpi_checks_misuse)
            smpi_made_window(call, handle);
    }
}

static void after_success(const struct smpi_function *function, struct smpi_call *call, struct around *around)
{
    uint64_t peer = smpi_has(call, SMPI_MEANING_ROOT) ? 2 + smpi_int(call, SMPI_MEANING_ROOT) : 0;
    /* A message that nobody receives is reported with its bytes. */
    int needs_data = smpi_checks_misuse || smpi_has(call, SMPI_MEANING_DEST);
    if (function->traffic.buffer_count && needs_data && !smpi_site_of(call).is_mpis_work)
        find_data(function, call, around);
    struct smpi_transfer transfer = {0};
    if (function->positions[SMPI_MEANING_DEST] || function->positions[SMPI_MEANING_SOURCE])
        transfer = note_messages(call, around->data, around->buffers, &peer);
    if (function->step)
        note_step(function, call, peer);
#pragma GCC unroll 6
    for (size_t index = 0; index < function->handle_count; index++)
        after_handle(function, call, &function->handles[index], around, &transfer);
    if (function->traffic.buffer_count && around->buffers && smpi_checks_misuse)
        smpi_note_buffers(call, around->data, around->buffers, around->request);
    if (function->positions[SMPI_MEANING_WIN] && (function->step || smpi_has(call, SMPI_MEANING_ASSERTIONS)) && smpi_checks_misuse)
        smpi_note_window_call(call, around->buffers ? around->data : NULL);
    if (function->step == SMPI_STEP_SYNCHRONIZES && smpi_followed_windows)
        smpi_open_stretches();
    if (function->traffic.form && function->creates_request && !function->is_persistent && around->request && smpi_has_watchdog)
        smpi_posted_collective(around->request, around->collective);
    if (function->positions[SMPI_MEANING_KEPT] || function->effect == SMPI_EFFECT_DELETE_ATTRIBUTE)
        smpi_note_attachment(call, around->subject);
    if (function->effect == SMPI_EFFECT_ADD_PART || function->effect == SMPI_EFFECT_REMOVE_PART)
        smpi_note_part(smpi_key_of(SMPI_KIND_TOOL, call->arguments[0]), around->made_or_freed, function->effect == SMPI_EFFECT_ADD_PART);
    if (changes_phase(function))
        smpi_after_phase_change(call, around->made_or_freed);
}

/* A receive that fails may have taken its message, as when that was too long. It stays open, and excuses one. */
SMPI_SELDOM static void after_failed_receive(void)
{
    smpi_lock();
    smpi_transfer_started(&(struct smpi_transfer){.way = SMPI_RECEIVES, .peer = SMPI_ANY, .tag = SMPI_ANY, .comm_class = SMPI_ANY});
    smpi_unlock();
}

struct inside {
    const char *outer;
    int is_blocking;
};

/* An error handler may throw. */
static void leave_mpi(const struct inside *inside)
{
    if (inside->is_blocking)
        smpi_leave_blocking();
    smpi_stack_of_call = 0;
    smpi_current_call = inside->outer;
    smpi_header->is_in_mpi = inside->outer != NULL;
}

static int call_mpi(const struct smpi_call *call, void *real, int is_blocking)
{
    __attribute__((cleanup(leave_mpi))) struct inside inside = {smpi_current_call, is_blocking};
    smpi_current_call = inside.outer ? inside.outer : call->name;
    smpi_stack_of_call = call->has_site ? call->site.stack : 0;
    smpi_header->is_in_mpi = 1;
    return smpi_call_mpi(real, call->arguments);
}

static int record_call(const struct smpi_function *function, size_t number, smpi_word *arguments, const uintptr_t *caller)
{
    struct smpi_call call = {.function = function, .name = smpi_functions[number].profiling_name + 1, .arguments = arguments, .caller = caller};
    struct smpi_status statuses[SMPI_FEW_STATUSES];
    struct smpi_data data[2];
    struct around around;
    around.statuses = statuses;
    around.data = data;
    around.is_completing = around.has_data = around.is_blocking = 0;
    around.collective = (struct smpi_team){0};
    around.completing = (struct smpi_completing){.few = statuses};
    around.freed.tally = NULL;
    around.attachments = NULL;
    around.freed_variable = around.buffers = around.request = around.subject = around.made_or_freed = 0;
    before(number, function, &call, &around);
    int result = call_mpi(&call, behind[number].real, around.is_blocking), saved = errno;
    if (around.freed.tally)
        after_free(&around, result != SMPI_SUCCESS);
    if (around.is_completing)
        smpi_after_completing(&call, &around.completing, result != SMPI_SUCCESS);
    if (result == SMPI_SUCCESS && smpi_has_succeeded(&call))
        after_success(function, &call, &around);
    else if (result != SMPI_SUCCESS && smpi_has(&call, SMPI_MEANING_SOURCE) && function->step == SMPI_STEP_BLOCKS)
        after_failed_receive();
    if (around.completing.allocated)
        smpi_free_room(around.completing.allocated);
    errno = saved;
    return result;
}

/* The `MPI_` function behind ours, if that is not the MPI's own: a profiling tool's, or one that fills a gap. */
static void *tool_for(size_t number)
{
    struct behind *known = &behind[number];
    if (!__atomic_load_n(&known->has_looked_for_tool, __ATOMIC_ACQUIRE)) {
        const char *name = smpi_functions[number].profiling_name;
        void *next = smpi_find_symbol(name + 1), *real = smpi_find_symbol(name);
        known->tool = next && next != real && smpi_layer_at(next) != SMPI_LAYER_MPI ? next : NULL;
        __atomic_store_n(&known->has_looked_for_tool, 1, __ATOMIC_RELEASE);
    }
    return known->tool;
}

/* The function of a library that stands in for an MPI in a serial build, and so has no profiling names. */
static void *stand_in_for(size_t number)
{
    if (!behind[number].stand_in && !smpi_find_symbol("PMPI_Init"))
        behind[number].stand_in = smpi_find_symbol(smpi_functions[number].profiling_name + 1);
    return behind[number].stand_in;
}

SMPI_SELDOM static int wrap_unusual(size_t number, smpi_word *arguments, int is_tools_turn, const uintptr_t *caller)
{
    if (!smpi_in_mpi && stand_in_for(number))
        return SMPI_CALL_WITH(behind[number].stand_in, arguments);
    const struct smpi_function *function = &smpi_functions[number];
    if (smpi_is_meter)
        return smpi_pass_on(number, arguments, is_tools_turn);
    smpi_find_mpi();
    void *tool = is_tools_turn ? tool_for(number) : NULL;
    if (tool)
        return SMPI_CALL_WITH(tool, arguments);
    void *real = smpi_real(&behind[number].real, function->profiling_name);
    if (!smpi_may_record())
        return smpi_call_mpi(real, arguments);
    struct smpi_call call = {.function = function, .name = function->profiling_name + 1, .arguments = arguments, .caller = caller};
    int injected = smpi_has_faults ? smpi_injected_error(&call) : 0;
    if (!behind[number].is_plain && !smpi_has_faults && !tool_for(number))
        __atomic_store_n(&behind[number].is_plain, 1, __ATOMIC_RELEASE);
    return injected ? injected : record_call(function, number, arguments, caller);
}

int smpi_wrap_like(const struct smpi_function *like, size_t number, smpi_word *arguments, int is_tools_turn, const uintptr_t *caller)
{
    if (__atomic_load_n(&behind[number].is_plain, __ATOMIC_ACQUIRE) && smpi_may_record())
        return record_call(like, number, arguments, caller);
    return wrap_unusual(number, arguments, is_tools_turn, caller);
}

__attribute__((noinline)) int smpi_wrap(size_t number, smpi_word *arguments, int is_tools_turn, const uintptr_t *caller)
{
    return smpi_wrap_like(&smpi_functions[number], number, arguments, is_tools_turn, caller);
}
