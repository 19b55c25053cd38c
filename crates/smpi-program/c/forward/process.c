/* The start and end of a rank's process. */
#define _GNU_SOURCE
#include "forward.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

static void report_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    /* If the crash has left things so that the stack cannot be read, die without it. */
    signal(SIGALRM, SIG_DFL);
    alarm(5);
    smpi_send_last(SMPI_CRASH, SMPI_ARGUMENTS(number, (int64_t)info->si_addr, smpi_function_in_progress));
    raise(number);
}

static void report_exit(int status, void *unused)
{
    (void)unused;
    smpi_send_last(SMPI_EXIT, SMPI_ARGUMENTS(status));
}

void smpi_watch_for_the_end(void)
{
    /* A stack of its own lets the handler run after the program has overflowed its stack. */
    static char handler_stack[64 << 10];
    stack_t stack;
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    for (size_t index = 0; index < sizeof crashes / sizeof *crashes; index++) {
        struct sigaction action = {.sa_sigaction = report_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND}, old;
        if (!sigaction(crashes[index], NULL, &old) && old.sa_handler == SIG_DFL)
            sigaction(crashes[index], &action, NULL);
    }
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

__attribute__((constructor(103))) static void start(int argc, char **argv)
{
    if (!getenv("SMPI_CHANNEL") && argc > 0)
        run_alone(argc, argv);
    const char *simulator = getenv("SMPI_PARENT");
    if (simulator && atoi(simulator) == getppid())
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Even into a pipe, so that the ranks' lines come whole and in order, and survive a crash. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* Registered first, it runs after the program's own handlers, which may still finalize. */
    on_exit(report_exit, NULL);
}
