/* The rank's end of its socket: the queue of calls, and the callbacks that it runs while it waits. */
#include "forward.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* A call is queued only while the queue stays within the first; the rest is for the call that sends it. */
enum { QUEUE_BYTES = 128 << 10, SPARE_BYTES = 4 << 10, MOST_ATTACHED = 32 << 10 };
enum { HEAD_BYTES = 16, INBOX_BYTES = 20 << 10 };

struct call {
    uint32_t bytes, stack;
    uint16_t function, argument_count;
    int32_t handle;
    int64_t arguments[];
};

enum reply_kind { ANSWER, CALL, COPY_ATTRIBUTE, HANDLE_ERROR, QUERY, REDUCE, ALLOCATE, RELEASE, MAP, UNMAP, WRITE };
enum { MAY_QUEUE = 1, HAS_CALLBACKS = 2 };

/* An answer or a callback. `payload` more bytes follow it. */
struct reply {
    int64_t kind, payload, words[6];
};

int smpi_has_callbacks;
uint32_t smpi_function_in_progress;

static int channel = -1, may_queue, is_busy, running_callbacks;
static uint32_t next_number, numbers_left;
static int64_t queue[(QUEUE_BYTES + SPARE_BYTES) / 8];
/* The queue starts with a head. What lies past `queued` belongs to a call that is not whole yet. */
static size_t queued = HEAD_BYTES;
static char inbox[INBOX_BYTES];
static size_t unread_from, unread_bytes;
/* The simulator binds a waiting thread to its own CPU; `affinity.rs` says why. These are the ones to go back to. */
static cpu_set_t own_cpus;
static int may_be_bound;
static __thread __attribute__((tls_model("initial-exec"))) pid_t own_thread;

void smpi_give_up(const char *message)
{
    dprintf(2, "smpi: %s\n", message);
    _exit(2);
}

static void send_all(const void *data, size_t bytes)
{
    while (bytes) {
        ssize_t sent = send(channel, data, bytes, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            smpi_give_up("the simulator is gone, or the program has closed its descriptor");
        if (sent > 0)
            data = (const char *)data + sent, bytes -= sent;
    }
}

static void fill_inbox(void)
{
    /* A wait in `recv` would also be woken when the simulator reads, only to sleep again. */
    poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, -1);
    ssize_t received = recv(channel, inbox, sizeof inbox, 0);
    if (received > 0)
        unread_from = 0, unread_bytes = received;
    else if (!received || errno != EINTR) {
        /* The run has been stopped. What this rank has printed so far should still be seen. */
        fflush(NULL);
        _exit(1);
    }
}

static void receive_all(void *data, size_t bytes)
{
    while (bytes) {
        if (!unread_bytes)
            fill_inbox();
        size_t part = bytes < unread_bytes ? bytes : unread_bytes;
        memcpy(data, inbox + unread_from, part);
        data = (char *)data + part, bytes -= part;
        unread_from += part, unread_bytes -= part;
    }
}

/* A crash here means that the program has unmapped a buffer that it gave to MPI. */
static void receive_writes(uint32_t function, size_t bytes)
{
    smpi_function_in_progress = function + 1;
    for (uint64_t write[2], padding; bytes; bytes -= sizeof write + (write[1] + 7) / 8 * 8) {
        receive_all(write, sizeof write);
        receive_all((void *)write[0], write[1]);
        receive_all(&padding, -write[1] % 8);
    }
    smpi_function_in_progress = 0;
}

static enum reply_kind receive_reply(struct reply *reply)
{
    receive_all(reply, sizeof *reply);
    if (may_be_bound)
        sched_setaffinity(0, sizeof own_cpus, &own_cpus);
    may_be_bound = 0;
    return reply->kind;
}

static struct call *open_call(void)
{
    return (struct call *)((char *)queue + queued);
}

static void begin(uint32_t function, uint32_t stack, int handle, const int64_t *arguments, size_t count)
{
    *open_call() = (struct call){sizeof(struct call) + count * 8, stack, function, count, handle};
    memcpy(open_call()->arguments, arguments, count * 8);
}

/* Sends the queue with the open call, and `bytes` of that call's `payload`. */
static void flush(const void *payload, size_t bytes)
{
    size_t length = queued + open_call()->bytes;
    if (!own_thread)
        own_thread = gettid();
    may_be_bound = !sched_getaffinity(0, sizeof own_cpus, &own_cpus) && CPU_COUNT(&own_cpus) > 1;
    memcpy(queue, (uint32_t[4]){length - HEAD_BYTES + bytes, sched_getcpu(), may_be_bound ? own_thread : 0}, HEAD_BYTES);
    open_call()->bytes += bytes;
    queued = HEAD_BYTES;
    send_all(queue, length);
    send_all(payload, bytes);
}

static void enter(void)
{
    if (smpi_is_forked)
        smpi_give_up("a forked child of a rank cannot call MPI");
    if (__atomic_exchange_n(&is_busy, 1, __ATOMIC_ACQUIRE))
        smpi_give_up("two threads are in MPI at once, but the level provided is at most MPI_THREAD_SERIALIZED");
}

static void leave(void)
{
    __atomic_store_n(&is_busy, 0, __ATOMIC_RELEASE);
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
    running_callbacks++;
    leave();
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
    else
        function((int64_t)payload - word[3], (int64_t)payload + word[4] - word[3], (int64_t)&count, (int64_t)&datatype, 0, 0);
    enter();
    running_callbacks--;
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
    size_t kept_from = reply->kind == REDUCE ? reply->words[4] : reply->kind == QUERY ? 0 : reply->payload;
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
    enter();
    /* In place of a handle, whether it has run out of numbers for them. */
    begin(function, stack, -!numbers_left, arguments, count);
    if (bytes && bytes <= SPARE_BYTES / 2) {
        smpi_function_in_progress = function + 1;
        smpi_attach(address, bytes);
        smpi_function_in_progress = 0;
    }
    flush(NULL, 0);
    struct reply reply, error = {0};
    while (receive_reply(&reply) != ANSWER)
        if (reply.kind == WRITE)
            receive_writes(function, reply.payload);
        else if (reply.kind == HANDLE_ERROR)
            error = reply;
        else
            run_callback(&reply);
    may_queue = reply.words[1] & MAY_QUEUE;
    smpi_has_callbacks = reply.words[1] & HAS_CALLBACKS;
    if (reply.words[3])
        next_number = reply.words[2], numbers_left = reply.words[3];
    leave();
    errno = saved_errno;
    /* Only now that the call is over, so that the handler may block, or leave by an exception or a long jump. */
    const struct smpi_closure *handler = smpi_closure_at(error.words[0]);
    if (handler)
        ((MPIX_File_errhandler_function_x *)handler->function)((MPI_File)error.words[1], error.words[2], handler->state);
    else if (error.kind == HANDLE_ERROR)
        ((MPI_Comm_errhandler_function *)error.words[0])((MPI_Comm *)&error.words[1], &(int){error.words[2]});
    return reply.words[0];
}

int smpi_may_block(void)
{
    return !smpi_is_forked && !is_busy && !running_callbacks;
}

int smpi_may_queue(uint64_t bytes)
{
    return may_queue && numbers_left && bytes <= MOST_ATTACHED && queued + bytes + 512 <= QUEUE_BYTES;
}

int smpi_queue(uint32_t function, int null_handle, const int64_t *arguments, size_t count)
{
    uint32_t stack = smpi_probe_stack();
    enter();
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
    queued += open_call()->bytes;
    smpi_function_in_progress = 0;
    leave();
}

void smpi_send_last(enum smpi_notice notice, const int64_t *arguments, size_t count)
{
    /* Another thread, or a signal, may end a rank that is waiting for an answer. */
    if (channel < 0 || smpi_is_forked || (is_busy && !smpi_function_in_progress))
        return;
    begin(notice, smpi_probe_stack(), 0, arguments, count);
    flush(NULL, 0);
}

void smpi_connect(void)
{
    if (channel >= 0)
        return;
    const char *descriptor = getenv("SMPI_CHANNEL"), *record = getenv("SMPI_RECORD");
    struct ucred simulator;
    socklen_t length = sizeof simulator;
    if (!descriptor || !record || !smpi_probe_attach || getsockopt(atoi(descriptor), SOL_SOCKET, SO_PEERCRED, &simulator, &length))
        smpi_give_up("this process has no simulator; start it with `smpi run`");
    channel = atoi(descriptor);
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    /* The simulator reads and writes this process's buffers, and may not be its parent. */
    prctl(PR_SET_PTRACER, simulator.pid);
    int is_open_mpi = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != NULL;
    dlerror();
    int error = smpi_probe_attach(record, smpi_report_crash);
    /* Room for the values that predefined attributes point to. */
    static int attributes[16];
    smpi_call(SMPI_HELLO, SMPI_ARGUMENTS(getpid(), error, is_open_mpi, (int64_t)attributes, (int64_t)MPI_UNWEIGHTED));
}
