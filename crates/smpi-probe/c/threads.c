/* Holds the other threads still for a scan, and finds the live part of their stacks. Tells whether they are at rest.
 *
 * A thread's locals and its descriptor lie at the top of its stack's mapping, so they come with that. */
#include "heap.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define STOP_SIGNAL (SIGRTMAX - 1)

/* A thread gets this many pauses to answer, or to come to rest in a system call. */
enum { PATIENCE = 10000, PAUSE_NANOSECONDS = 100000 };
/* What a leaf function may use below its stack pointer, and more than any static thread-locals take. */
enum { RED_ZONE_BYTES = 128, THREAD_LOCAL_BYTES = 1 << 20 };

enum { TEXT_BYTES = 4096, MOST_MPI_THREADS = 256 };

/* Not on the stack, which the scan reads. */
static char scans_text[TEXT_BYTES];
static pid_t mpi_threads[MOST_MPI_THREADS];
int smpi_watchdog_thread;
static int is_stopping;
static pid_t asked_thread;
static uintptr_t answered_stack, answered_descriptor;

static void pause_briefly(void)
{
    syscall(SYS_nanosleep, &(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
}

/* The kernel has saved the thread's registers on its stack, in `context`. */
static void stand_still(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    int saved = errno;
    if (gettid() == __atomic_load_n(&asked_thread, __ATOMIC_ACQUIRE)) {
        answered_descriptor = pthread_self();
        __atomic_store_n(&answered_stack, (uintptr_t)context, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(&is_stopping, __ATOMIC_ACQUIRE))
        pause_briefly();
    errno = saved;
}

/* Empty if the thread has ended. */
static const char *read_about(pid_t thread, const char *name, char text[TEXT_BYTES])
{
    snprintf(text, TEXT_BYTES, "/proc/self/task/%d/%s", thread, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = file < 0 ? 0 : read(file, text, TEXT_BYTES - 1);
    text[bytes > 0 ? bytes : 0] = 0;
    if (file >= 0)
        close(file);
    return text;
}

/* The stack pointer of a thread in a system call, which is the last but one of the numbers that the kernel shows. */
static uintptr_t resting_stack(pid_t thread)
{
    const char *text = read_about(thread, "syscall", scans_text), *last = strrchr(text, ' ');
    const char *before = last ? memrchr(text, ' ', last - text) : NULL;
    uintptr_t pointer = before ? strtoul(before, NULL, 16) : 0;
    return pointer ? pointer - RED_ZONE_BYTES : 0;
}

/* The first thread's locals are not on its stack. */
static void add_thread_locals(struct smpi_roots *roots, uintptr_t descriptor)
{
    for (const struct smpi_range *range = roots->readable.items; range < roots->readable.items + roots->readable.count; range++)
        if (range->start <= descriptor && descriptor < range->end)
            smpi_ranges_add(&roots->roots, descriptor - range->start < THREAD_LOCAL_BYTES ? range->start : descriptor - THREAD_LOCAL_BYTES,
                            range->end - descriptor < THREAD_LOCAL_BYTES ? range->end : descriptor + THREAD_LOCAL_BYTES, SMPI_ROOT_OF_PROGRAM);
}

static void stop(pid_t thread, void *roots)
{
    int is_asked = 0;
    answered_stack = answered_descriptor = 0;
    __atomic_store_n(&asked_thread, thread, __ATOMIC_RELEASE);
    for (int pauses = 0; pauses < PATIENCE; pauses++) {
        const char *status = read_about(thread, "status", scans_text), *mask = strstr(status, "SigBlk:");
        if (!mask || strstr(status, "State:\tZ"))
            return;
        int is_deaf = strtoull(mask + strlen("SigBlk:"), NULL, 16) >> (STOP_SIGNAL - 1) & 1;
        if (!is_asked && !is_deaf)
            is_asked = !syscall(SYS_tgkill, getpid(), thread, STOP_SIGNAL);
        uintptr_t stack = is_asked ? __atomic_load_n(&answered_stack, __ATOMIC_ACQUIRE) : resting_stack(thread);
        if (stack) {
            smpi_add_stack(roots, stack);
            if (thread == getpid())
                add_thread_locals(roots, answered_descriptor);
            return;
        }
        pause_briefly();
    }
    smpi_header->unchecked |= 1 << SMPI_UNCHECKED_THREAD;
}

/* Returns 0 if they cannot be listed. */
static int each_other_thread(void (*visit)(pid_t thread, void *data), void *data)
{
    union {
        struct dirent64 first;
        char bytes[1024];
    } entries;
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return 0;
    for (ssize_t bytes; (bytes = getdents64(folder, &entries, sizeof entries)) > 0;) {
        for (ssize_t offset = 0; offset < bytes;) {
            const struct dirent64 *entry = (const void *)(entries.bytes + offset);
            pid_t thread = atoi(entry->d_name);
            if (thread && thread != gettid() && thread != smpi_watchdog_thread)
                visit(thread, data);
            offset += entry->d_reclen;
        }
    }
    close(folder);
    return 1;
}

void smpi_stop_threads(struct smpi_roots *roots)
{
    struct sigaction action = {.sa_sigaction = stand_still, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(STOP_SIGNAL, &action, NULL);
    is_stopping = 1;
    each_other_thread(stop, roots);
}

void smpi_resume_threads(void)
{
    __atomic_store_n(&is_stopping, 0, __ATOMIC_RELEASE);
}

void smpi_note_mpi_thread(void)
{
    static unsigned count;
    mpi_threads[__atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) % MOST_MPI_THREADS] = gettid();
}

struct survey {
    pid_t exempt;
    int has_active;
};

static void look_at(pid_t thread, void *data)
{
    struct survey *survey = data;
    int is_exempt = thread == survey->exempt;
    for (size_t index = 0; index < MOST_MPI_THREADS; index++)
        is_exempt |= mpi_threads[index] == thread;
    if (is_exempt || survey->has_active)
        return;
    char text[TEXT_BYTES];
    unsigned long number, operation, value, time_limit;
    struct itimerval timer;
    int fields = sscanf(read_about(thread, "syscall", text), "%lu %*x %lx %lx %lx", &number, &operation, &value, &time_limit);
    /* Another process may wake a shared futex, unless that is a thread's own, which pthread_join waits on. So may an alarm. */
    survey->has_active = fields != 4 || number != SYS_futex || time_limit ||
                         (!(operation & FUTEX_PRIVATE_FLAG) && syscall(SYS_tgkill, getpid(), (pid_t)value, 0)) ||
                         (!getitimer(ITIMER_REAL, &timer) && timerisset(&timer.it_value));
}

int smpi_are_other_threads_at_rest(int exempt)
{
    struct survey survey = {.exempt = exempt};
    return each_other_thread(look_at, &survey) && !survey.has_active;
}
