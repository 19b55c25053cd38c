/* The rank's side of a call: the queue of calls, and the callbacks that it runs while it waits. */
#include "lanes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A call is queued only while the queue stays within the first. One that is answered fits in any lane after that. */
enum { QUEUE_BYTES = 128 << 10, MOST_ATTACHED = 32 << 10, MOST_ATTACHED_IF_ANSWERED = 2 << 10 };

struct call {
    uint32_t bytes, stack;
    uint16_t function, argument_count;
    int32_t handle;
    int64_t arguments[];
};

enum reply_kind { ANSWER, CALL, COPY_ATTRIBUTE, HANDLE_ERROR, QUERY, REDUCE, CONVERT, ALLOCATE, RELEASE, MAP, UNMAP, WRITE };
enum { MAY_QUEUE = 1, HAS_CALLBACKS = 2, MAY_QUEUE_IF_SURE = 4 };

/* An answer or a callback. `payload` more bytes follow it. */
struct reply {
    int64_t kind, payload, words[6];
};

int smpi_has_callbacks;
SMPI_THREAD_LOCAL uint32_t smpi_function_in_progress;

static int is_connected, may_queue;
static uint32_t next_number, numbers_left;

/* A thread keeps its lane through the callbacks of its call, and through the calls that those make. */
static SMPI_THREAD_LOCAL struct {
    struct smpi_lane *lane;
    int depth, is_busy;
    size_t read_bytes;
} own;

void smpi_give_up(const char *message)
{
    dprintf(2, "smpi: %s\n", message);
    _exit(2);
}

static void exchange(size_t bytes, int has_more)
{
    smpi_hand_over(own.lane, bytes, has_more);
    smpi_wait_for_turn(own.lane);
    own.read_bytes = 0;
}

static void receive_all(void *data, size_t bytes)
{
    struct smpi_lane *lane = own.lane;
    while (bytes) {
        /* A reply that is larger than the lane comes in pieces. */
        if (!lane->reply_bytes)
            exchange(0, 0);
        size_t left = lane->reply_bytes - own.read_bytes, part = bytes < left ? bytes : left;
        memcpy(data, lane->data + own.read_bytes, part);
        data = (char *)data + part, bytes -= part;
        own.read_bytes += part;
        if (part == left)
            __atomic_store_n(&lane->reply_bytes, 0, __ATOMIC_RELEASE);
    }
}

/* A crash here means that the program has unmapped a buffer that it gave to MPI. */
static void receive_writes(uint32_t function, size_t bytes)
{
    smpi_function_in_progress = function + 1;
    __atomic_add_fetch(smpi_writes(), 1, __ATOMIC_SEQ_CST);
    for (uint64_t write[2], padding; bytes; bytes -= sizeof write + (write[1] + 7) / 8 * 8) {
        receive_all(write, sizeof write);
        receive_all((void *)write[0], write[1]);
        receive_all(&padding, -write[1] % 8);
    }
    __atomic_add_fetch(smpi_writes(), 1, __ATOMIC_SEQ_CST);
    smpi_function_in_progress = 0;
}

static enum reply_kind receive_reply(struct reply *reply)
{
    receive_all(reply, sizeof *reply);
    return reply->kind;
}

/* What lies past the queue belongs to a call that is not whole yet. */
static struct call *open_call(void)
{
    return (struct call *)(own.lane->data + own.lane->queued_bytes);
}

static void begin(uint32_t function, uint32_t stack, int handle, const int64_t *arguments, size_t count)
{
    struct call *call = open_call();
    *call = (struct call){sizeof *call + count * 8, stack, function, count, handle};
    memcpy(call->arguments, arguments, count * 8);
}

/* Sends the queue with the open call and `bytes` of that call's `payload`, and waits for the reply. */
static void flush(const char *payload, size_t bytes)
{
    size_t used = own.lane->queued_bytes + open_call()->bytes;
    open_call()->bytes += bytes;
    do {
        size_t room = smpi_room_in(own.lane) - used, part = bytes < room ? bytes : room;
        memcpy(own.lane->data + used, payload, part);
        payload += part, bytes -= part;
        exchange(used + part, bytes > 0);
        used = 0;
    } while (bytes);
}

static int try_to_enter(int may_take_any_lane)
{
    if (smpi_is_forked || own.is_busy)
        return 0;
    own.is_busy = 1;
    if (!own.depth && !(own.lane = smpi_take_lane(may_take_any_lane)))
        return own.is_busy = 0;
    return ++own.depth;
}

static void enter(void)
{
    if (smpi_is_forked)
        smpi_give_up("a forked child of a rank cannot call MPI");
    if (own.is_busy)
        smpi_give_up("a signal handler has called MPI in the middle of another call");
    if (!try_to_enter(1))
        smpi_give_up(smpi_why_no_lane());
}

static void leave(void)
{
    if (!--own.depth)
        smpi_release_lane(own.lane);
    own.is_busy = 0;
}

static void *map_file(const char *path, size_t bytes)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *pages = file < 0 ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Runs the function in the first word. Any function takes words of its own type where registers hold them. */
static void call_program(const struct reply *reply, char *payload, int64_t results[3])
{
    const int64_t *word = reply->words;
    int (*function)(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t) = (void *)word[0];
    /* Its low half comes first, so it does for an `int` too. */
    MPI_Count count = word[2];
    int flag = 0;
    const struct smpi_closure *closure = smpi_closure_at(word[0]);
    const struct smpi_proxies *proxies = reply->kind == CALL || reply->kind == COPY_ATTRIBUTE ? smpi_proxies_of(word[2]) : NULL;
    MPI_Datatype datatype = word[1];
    own.is_busy = 0;
    if (proxies && reply->kind == CALL)
        results[0] = proxies->delete(word[0], word[1], word[2], 0, word[3], word[4]);
    else if (proxies)
        results[0] = proxies->copy(word[0], word[1], word[2], word[3], 0, word[4], &results[1], &flag);
    else if (closure)
        ((MPIX_User_function_x *)closure->function)(payload - word[3], payload + word[4] - word[3], count, datatype, closure->state);
    else if (reply->kind == CALL)
        results[0] = function(word[1], word[2], word[3], word[4], 0, 0);
    else if (reply->kind == COPY_ATTRIBUTE)
        results[0] = function(word[1], word[2], word[3], word[4], (int64_t)&results[1], (int64_t)&flag);
    else if (reply->kind == QUERY)
        results[0] = function(word[1], (int64_t)payload, 0, 0, 0, 0);
    else if (reply->kind == CONVERT)
        results[0] = function(word[1], word[2], word[3], (int64_t)payload, word[4], word[5]);
    else
        function((int64_t)payload - word[3], (int64_t)payload + word[4] - word[3], (int64_t)&count, (int64_t)&datatype, 0, 0);
    own.is_busy = 1;
    results[2] = flag;
}

static void run_callback(const struct reply *reply)
{
    char *payload = malloc(reply->payload + 1);
    if (!payload)
        smpi_give_up("out of memory");
    receive_all(payload, reply->payload);
    payload[reply->payload] = 0;
    int64_t results[3] = {0};
    /* The callbacks that change their payload send back all of it, or the right operand. */
    size_t kept_from = reply->kind == REDUCE ? reply->words[4] : reply->kind == QUERY || reply->kind == CONVERT ? 0 : reply->payload;
    switch (reply->kind) {
    case ALLOCATE:
        results[0] = (int64_t)malloc(reply->words[0] ? reply->words[0] : 1);
        break;
    case RELEASE:
        free((void *)reply->words[0]);
        break;
    case MAP:
        results[0] = (int64_t)map_file(payload, reply->words[0]);
        break;
    case UNMAP:
        munmap((void *)reply->words[0], reply->words[1]);
        break;
    default:
        call_program(reply, payload, results);
    }
    begin(SMPI_RETURN, 0, 0, results, 3);
    flush(payload + kept_from, reply->payload - kept_from);
    free(payload);
}

int64_t smpi_call(uint32_t function, const int64_t *arguments, size_t count)
{
    return smpi_call_with(function, NULL, 0, arguments, count);
}

int64_t smpi_call_with(uint32_t function, const void *address, uint64_t bytes, const int64_t *arguments, size_t count)
{
    smpi_connect();
    int saved_errno = errno;
    uint32_t stack = smpi_probe_stack();
    smpi_probe_unseal();
    enter();
    /* In place of a handle, whether it has run out of numbers for them. */
    begin(function, stack, -(!numbers_left && smpi_has_one_lane()), arguments, count);
    if (bytes && bytes <= MOST_ATTACHED_IF_ANSWERED) {
        smpi_function_in_progress = function + 1;
        smpi_attach(address, bytes);
        smpi_function_in_progress = 0;
    }
    flush("", 0);
    struct reply reply, error = {0};
    while (receive_reply(&reply) != ANSWER)
        if (reply.kind == WRITE)
            receive_writes(function, reply.payload);
        else if (reply.kind == HANDLE_ERROR)
            error = reply;
        else
            run_callback(&reply);
    may_queue = reply.words[1] & (MAY_QUEUE | MAY_QUEUE_IF_SURE);
    smpi_may_return_errors |= reply.words[1] & MAY_QUEUE_IF_SURE;
    smpi_has_callbacks = reply.words[1] & HAS_CALLBACKS;
    if (reply.words[3])
        next_number = reply.words[2], numbers_left = reply.words[3];
    leave();
    smpi_probe_seal(smpi_writes());
    errno = saved_errno;
    /* Only now that the call is over, so that the handler may block, or leave by an exception or a long jump. */
    const struct smpi_closure *handler = smpi_closure_at(error.words[0]);
    if (handler)
        ((MPIX_File_errhandler_function_x *)handler->function)((MPI_File)error.words[1], error.words[2], handler->state);
    else if (error.kind == HANDLE_ERROR)
        ((MPI_Comm_errhandler_function *)error.words[0])((MPI_Comm *)&error.words[1], &(int){error.words[2]});
    return reply.words[0];
}

int smpi_can_call(void)
{
    return !smpi_is_forked && !own.is_busy;
}

int smpi_is_in_callback(void)
{
    return own.depth;
}

int smpi_start_queueing(uint64_t bytes)
{
    /* Calls in two lanes have no order, so none may be put off once there are two. */
    if (!may_queue || bytes > MOST_ATTACHED || !smpi_has_one_lane() || !try_to_enter(0))
        return 0;
    if (numbers_left && own.lane->queued_bytes + bytes + 512 <= QUEUE_BYTES)
        return 1;
    leave();
    return 0;
}

int smpi_queue(uint32_t function, int null_handle, const int64_t *arguments, size_t count)
{
    uint32_t stack = smpi_probe_stack();
    int handle = 0;
    if (null_handle)
        handle = 0x80000000u | null_handle | next_number++, numbers_left--;
    smpi_function_in_progress = function + 1;
    begin(function, stack, handle, arguments, count);
    return handle;
}

void smpi_attach(const void *address, uint64_t bytes)
{
    uint64_t *attachment = (uint64_t *)((char *)open_call() + open_call()->bytes);
    attachment[0] = (uintptr_t)address;
    attachment[1] = bytes;
    memcpy(attachment + 2, address, bytes);
    open_call()->bytes += 16 + (bytes + 7) / 8 * 8;
}

void smpi_commit(void)
{
    __atomic_store_n(&own.lane->queued_bytes, own.lane->queued_bytes + open_call()->bytes, __ATOMIC_RELEASE);
    smpi_function_in_progress = 0;
    leave();
}

void smpi_report_exit(int status)
{
    /* Another thread, or a signal, may end a rank that is waiting for an answer. */
    if (!is_connected || !try_to_enter(0))
        return;
    begin(SMPI_EXIT, smpi_probe_stack(), 0, SMPI_ARGUMENTS(status));
    smpi_commit();
}

static void report_crash(int signal, void *address)
{
    if (!is_connected || !(smpi_function_in_progress || try_to_enter(1)))
        return;
    begin(SMPI_CRASH, smpi_probe_stack(), 0, SMPI_ARGUMENTS(signal, (int64_t)address, smpi_function_in_progress));
    smpi_hand_over(own.lane, own.lane->queued_bytes + open_call()->bytes, 0);
}

void smpi_connect(void)
{
    if (is_connected)
        return;
    const char *record = getenv("SMPI_RECORD");
    pid_t simulator = record && smpi_probe_attach ? smpi_open_lanes() : 0;
    if (!simulator)
        smpi_give_up("this process has no simulator; start it with `smpi run`");
    is_connected = 1;
    /* The simulator reads and writes this process's buffers, and may not be its parent. */
    prctl(PR_SET_PTRACER, simulator);
    int error = smpi_probe_attach(record, report_crash);
    /* Room for the values that predefined attributes point to. */
    static int attributes[16];
    smpi_call(SMPI_HELLO, SMPI_ARGUMENTS(getpid(), error, (int64_t)attributes, (int64_t)MPI_UNWEIGHTED));
}
