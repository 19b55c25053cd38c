/* The start and end of a rank's process. */
#include "forward.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Tells the probe which MPI this is. */
SMPI_EXPORT const int smpi_simulator = 1;

int smpi_is_forked;

/* The main thread's stack and the heap are each one mapping. */
static SMPI_THREAD_LOCAL uintptr_t stack_end;
static uintptr_t heap_start;

uint64_t smpi_if_mapped(const void *address, uint64_t bytes)
{
    /* A coroutine has its stack elsewhere, and the kernel maps nothing this close below the main one. */
    enum { NEAR = 1 << 20 };
    uintptr_t start = (uintptr_t)address, frame = (uintptr_t)__builtin_frame_address(0), end;
    if (__builtin_add_overflow(start, bytes, &end))
        return 0;
    int is_on_stack = stack_end - frame < NEAR && frame <= start && end <= stack_end;
    return is_on_stack || (heap_start <= start && end <= (uintptr_t)sbrk(0)) ? bytes : 0;
}

static void note_fork(void)
{
    smpi_is_forked = 1;
}

static void report_exit(int status, void *unused)
{
    (void)unused;
    smpi_report_exit(status);
}

/* A program that is started by hand, as configure scripts do, becomes the one rank of a run. */
static void run_alone(int argc, char **argv)
{
    static char launcher[PATH_MAX + 32], program[PATH_MAX];
    Dl_info library;
    if (getenv("PMI_RANK") || getenv("PMIX_RANK"))
        smpi_give_up("this program was built with `smpi cc`; start it with `smpi run`, not with another MPI's launcher");
    if (!dladdr((void *)run_alone, &library) || readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return;
    int folder = strrchr(library.dli_fname, '/') - library.dli_fname;
    snprintf(launcher, sizeof launcher, "%.*s/../bin/mpiexec", folder, library.dli_fname);
    char *words[argc + 5];
    memcpy(words, (char *[]){launcher, "-np", "1", "--", program}, 5 * sizeof *words);
    memcpy(words + 5, argv + 1, argc * sizeof *words);
    setenv("SMPI_ALONE", "1", 1);
    execv(launcher, words);
}

__attribute__((constructor)) static void start(int argc, char **argv)
{
    if (!getenv("SMPI_CHANNEL") && argc > 0)
        run_alone(argc, argv);
    const char *simulator = getenv("SMPI_PARENT");
    if (simulator && atoi(simulator) == getppid()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        smpi_wait_for_start();
    }
    if (gettid() == getpid())
        stack_end = (uintptr_t)argv;
    heap_start = (uintptr_t)sbrk(0);
    pthread_atfork(NULL, NULL, note_fork);
    /* Even into a pipe, so that the ranks' lines come whole and in order, and survive a crash. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* Registered first, it runs after the program's own handlers, which may still finalize. */
    on_exit(report_exit, NULL);
}
