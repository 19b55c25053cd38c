/* The start and end of a process under the probe: its record's file, its exit and its crashes. */
#include "process.h"
#include "blocked.h"
#include "faults.h"
#include "heap.h"
#include "job.h"
#include "smpi_probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAD_INPUT = 2, SECONDS_TO_READ_A_CRASH = 5, LONGEST_FILE_NAME = 160 };

int smpi_started_late;
SMPI_THREAD_LOCAL uint32_t smpi_stack_of_call;
static int has_looked_for_mpi, start_error;

/* Read at load, since a program may clear its environment. */
static char folder[PATH_MAX];

/* Defined only in a process that has a sanitizer, or the simulator's library. */
extern const char __asan_init[] __attribute__((weak)), __tsan_init[] __attribute__((weak)), __lsan_init[] __attribute__((weak)),
    __msan_init[] __attribute__((weak)), smpi_simulator[] __attribute__((weak));

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_actions[NSIG];
static void (*simulators_last_words)(int signal, void *address);

/* A library's constructor may start the MPI before ours has run. */
static void read_environment(void)
{
    const char *value = folder[0] ? NULL : getenv("SMPI_RECORD_FOLDER");
    if (!value)
        return;
    snprintf(folder, sizeof folder, "%s", value);
    smpi_job_at_load();
}

/* Writes the working folder and then `words`, each with its 0. */
static void leave_note(const char *extension, int count, char **words)
{
    if (!folder[0])
        return;
    char process[SMPI_LONGEST_PROCESS_NAME], path[PATH_MAX + LONGEST_FILE_NAME];
    smpi_name_process(getpid(), process);
    snprintf(path, sizeof path, "%s/%s.%s", folder, process, extension);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return;
    dprintf(file, "%s%c", getcwd(path, sizeof path) ? path : "", 0);
    for (int index = 0; index < count; index++)
        dprintf(file, "%s%c", words[index], 0);
    close(file);
}

void smpi_refuse(const char *problem, const char *detail)
{
    char path[PATH_MAX + 16];
    smpi_busy++;
    fprintf(stderr, "smpi: %s: %s\n", problem, detail);
    snprintf(path, sizeof path, "%s/error", folder);
    FILE *file = folder[0] ? fopen(path, "wx") : NULL;
    if (file) {
        fprintf(file, "%s: %s", problem, detail);
        fclose(file);
    }
    _exit(BAD_INPUT);
}

/* AddressSanitizer would refuse to start behind a preloaded library. */
SMPI_EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* Such a program runs as it does unwatched. The simulator cannot do without the record. */
static int is_left_to_sanitizer(void)
{
    return (__asan_init || __tsan_init || __lsan_init || __msan_init) && !smpi_simulator;
}

void smpi_start(void)
{
    /* A sanitizer that is still starting cannot serve the allocation of a failed `dlsym`. */
    if (has_looked_for_mpi || is_left_to_sanitizer())
        return;
    has_looked_for_mpi = 1;
    int saved = errno;
    smpi_busy++;
    if ((smpi_in_mpi = dlsym(RTLD_NEXT, "PMPI_Init")))
        start_error = smpi_record_start();
    else
        dlerror();
    smpi_busy--;
    errno = saved;
}

void smpi_start_late(void)
{
    smpi_start();
    if (!smpi_in_mpi) {
        smpi_in_mpi = smpi_find_symbol("PMPI_Init");
        smpi_started_late = 1;
        start_error = is_left_to_sanitizer() ? 0 : smpi_record_start();
    }
    if (is_left_to_sanitizer())
        leave_note("sanitized", 1, &program_invocation_name);
    if (start_error)
        smpi_refuse("no address space is left for the record; raise `ulimit -v`", strerror(start_error));
}

SMPI_SELDOM void smpi_ending(enum smpi_ending ending, int code)
{
    /* A runtime may catch a fault and carry on, so a later exit has the last word on a crash. */
    if (smpi_header->ending && !(smpi_header->ending == SMPI_ENDING_CRASH && ending == SMPI_ENDING_EXIT && !code))
        return;
    smpi_header->ending_code = code;
    smpi_header->ending = ending;
    smpi_stack_of_call = 0;
    smpi_header->ending_stack = smpi_probe_stack();
}

uint32_t smpi_probe_stack(void)
{
    /* Only once, since a callback may run after that. */
    uint32_t known = smpi_stack_of_call;
    smpi_stack_of_call = 0;
    if (known)
        return known;
    /* A signal may have come while this very thread held the lock. */
    if (smpi_header->ending == SMPI_ENDING_CRASH && __atomic_load_n(&smpi_is_locked, __ATOMIC_RELAXED))
        return 0;
    return smpi_recording ? smpi_stack_here() : smpi_header->ending_stack;
}

/* Steps aside after one signal. A fault then comes again, to whoever was to have it. */
static void note_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    int is_fatal = earlier_actions[number].sa_handler == SIG_DFL;
    sigaction(number, &earlier_actions[number], NULL);
    smpi_script_frames = NULL;
    if (is_fatal) {
        /* If the crash has left things so that the stack cannot be read, die without it. */
        signal(SIGALRM, SIG_DFL);
        alarm(SECONDS_TO_READ_A_CRASH);
    }
    if (smpi_recording)
        smpi_ending(SMPI_ENDING_CRASH, number);
    if (is_fatal && simulators_last_words)
        simulators_last_words(number, info->si_addr);
    if (info->si_code <= 0)
        raise(number);
}

static void watch_for_crashes(void)
{
    /* A stack of its own lets the handler run after the program has overflowed its stack. */
    static char handler_stack[64 << 10];
    stack_t stack;
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    const struct sigaction action = {.sa_sigaction = note_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t index = 0; index < SMPI_LENGTH(crash_signals); index++)
        sigaction(crash_signals[index], &action, &earlier_actions[crash_signals[index]]);
}

int smpi_probe_attach(const char *path, void (*last_words)(int signal, void *address))
{
    simulators_last_words = last_words;
    watch_for_crashes();
    return smpi_record_open(path);
}

/* Ends the job now rather than let it run for hours with nothing to show. */
static void open_rank_file(int rank, int is_spawned)
{
    char process[SMPI_LONGEST_PROCESS_NAME], path[PATH_MAX + LONGEST_FILE_NAME], problem[sizeof path + 80];
    smpi_record_job(is_spawned);
    smpi_name_process(getpid(), process);
    /* With its CPU time, since a process may go on to `exec` another MPI program. */
    snprintf(path, sizeof path, "%s/%d.%s.%lld.rank", folder, rank, process, (long long)clock());
    int error = smpi_probe_attach(path, NULL);
    snprintf(problem, sizeof problem, "cannot write %s, in a folder that every node must reach (see --out)", path);
    if (error)
        smpi_refuse(problem, strerror(error));
    if (smpi_checks_misuse)
        smpi_start_watchdog(folder, path);
}

void smpi_initialized(int rank, int size, int is_spawned)
{
    if (smpi_header->phase != SMPI_PHASE_STARTING)
        return;
    smpi_header->rank = rank;
    smpi_header->size = size;
    smpi_header->phase = SMPI_PHASE_RUNNING;
    smpi_look_for_python();
    if (!smpi_sees_heap())
        smpi_header->unchecked |= 1 << SMPI_UNCHECKED_STATIC_ALLOCATOR;
    read_environment();
    if (folder[0] && !smpi_record_is_open())
        open_rank_file(rank, is_spawned);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    if (!smpi_record_is_open())
        return;
    smpi_ending(SMPI_ENDING_EXIT, status & 0xff);
    smpi_scan_at_exit();
    smpi_exit_after_fault();
}

__attribute__((constructor)) static void at_load(int count, char **words)
{
    read_environment();
    /* So that a job whose ranks the probe does not reach is missed by name. */
    if (count > 0 && smpi_is_launcher(words[0]))
        leave_note("launch", count, words);
    smpi_start();
    /* Registered before the program's handlers and for no module, it runs after every destructor. */
    on_exit(at_exit, NULL);
}

struct thread_start {
    void *(*function)(void *), *argument;
};

SMPI_AS_MPI static void *start_as_mpi(void *data)
{
    struct thread_start start = *(struct thread_start *)data;
    free(data);
    smpi_note_mpi_thread();
    void *volatile result = start.function(start.argument);
    return result;
}

/* A thread that the MPI starts is the MPI's for life. */
SMPI_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)
{
    int is_mpis_work = 0;
    if (smpi_recording) {
        is_mpis_work = smpi_lock_at_site(SMPI_CALLER).is_mpis_work;
        smpi_unlock();
    }
    if (!is_mpis_work)
        return SMPI_NEXT(pthread_create)(thread, attributes, function, argument);
    struct thread_start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct thread_start){function, argument};
    int error = SMPI_NEXT(pthread_create)(thread, attributes, start_as_mpi, start);
    if (error)
        free(start);
    return error;
}
