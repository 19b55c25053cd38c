/* The start and end of a process under the probe: its record's file, its exit and its crashes. */
#include "process.h"
#include "heap.h"
#include "smpi_probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BAD_INPUT = 2, SECONDS_TO_READ_A_CRASH = 5 };

int smpi_started_late;
static int has_looked_for_mpi, start_error;

/* Read at load, since a program may clear its environment. */
static char folder[PATH_MAX];

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_actions[NSIG];
static void (*simulators_last_words)(int signal, void *address);

static void complain(const char *problem, const char *detail)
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
    smpi_busy--;
}

void smpi_refuse(const char *problem, const char *detail)
{
    complain(problem, detail);
    _exit(BAD_INPUT);
}

void smpi_start(void)
{
    if (has_looked_for_mpi)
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
        start_error = smpi_record_start();
    }
    if (start_error)
        smpi_refuse("no address space is left for the record; raise `ulimit -v`", strerror(start_error));
}

void smpi_ending(enum smpi_ending ending, int code)
{
    /* A runtime may catch a fault and carry on, so a later exit has the last word on a crash. */
    if (smpi_header->ending && !(smpi_header->ending == SMPI_ENDING_CRASH && ending == SMPI_ENDING_EXIT && !code))
        return;
    smpi_header->ending_code = code;
    smpi_header->ending = ending;
    smpi_header->ending_stack = smpi_probe_stack();
}

uint32_t smpi_probe_stack(void)
{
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

static void open_rank_file(int rank)
{
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX + 128], problem[sizeof path + 16];
    gethostname(host, sizeof host - 1);
    snprintf(path, sizeof path, "%s/%d.%s.%d.rank", folder, rank, host, (int)getpid());
    int error = smpi_probe_attach(path, NULL);
    snprintf(problem, sizeof problem, "cannot write %s", path);
    if (error)
        complain(problem, strerror(error));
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
    /* Spawned processes have a world of their own, whose ranks would clash with the job's. */
    if (folder[0] && !is_spawned && !smpi_record_is_open())
        open_rank_file(rank);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    if (!smpi_record_is_open())
        return;
    smpi_ending(SMPI_ENDING_EXIT, status & 0xff);
    smpi_scan_at_exit();
}

__attribute__((constructor)) static void at_load(void)
{
    const char *value = getenv("SMPI_RECORD_FOLDER");
    snprintf(folder, sizeof folder, "%s", value ? value : "");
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
