/* Carries out the runs in the folder of its job on an installed MPI, or lists what that has. It draws no verdict. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>

#include "smpi_probe.h"

#if defined SMPI_H
#define FAMILY "SimGrid"
#define SHARES_PROCESS 1
#undef clock_gettime
#elif defined OPEN_MPI
#define FAMILY "Open MPI"
#elif defined MPICH
#define FAMILY "MPICH"
#else
#define FAMILY "unknown"
#endif
#ifndef SHARES_PROCESS
#define SHARES_PROCESS 0
#endif
/* It is read from the executable, since how to launch that depends on it. */
const char driver_family[] = "smpi driver for " FAMILY;

#include "job.c"

#include "descriptors.c"
#include "examine.c"
#include "turns.c"
#include "variables.c"

static int is_declined, is_to_fail;

static int leave(const char *call, int code)
{
    enter("", NULL);
    if (charges_descriptors)
        charge_descriptors(call);
    if (code == MPI_SUCCESS || is_to_fail)
        return code;
    int class, length;
    char text[MPI_MAX_ERROR_STRING] = "";
    PMPI_Error_class(code, &class);
    /* An algorithm that is forced on a call may say that it is not made for it. */
    if (class == MPI_ERR_UNSUPPORTED_OPERATION && strstr(run.choices, ",forced,"))
        return is_declined = 1;
    PMPI_Error_string(class, text, &length);
    say("error", "%s\t%s", call, text);
    _exit(1);
}

static void wrong(const char *side, int word, unsigned found, unsigned expected)
{
    if (!is_wrong && !is_declined && run.compares)
        is_wrong = 1, say("wrong", "%s\t%d\t%u\t%u", side, word, found, expected);
}

static void unmet(const char *condition, const char *call)
{
    if (!is_wrong && run.compares)
        is_wrong = 1, say("unmet", "%s\t%s", condition, call);
}

#define CHECKED(name, call) (enter(name, __builtin_return_address(0)), leave(name, call))
#define FAILING(call) (is_to_fail = 1, call, is_to_fail = 0)
/* It searches once in a run, since an op asks for each element. */
#define WHEN(choice) \
    if (({ \
            static uint32_t asked_in, is_chosen; \
            if (asked_in != status->runs_begun) \
                asked_in = status->runs_begun, is_chosen = strstr(run.choices, "," choice ",") != NULL; \
            is_chosen; \
        }))

/* `source.rs` writes it for the cases at hand. It has `given.c`, `sweep.c`, and the life cycles with their list. */
#include "cases.c"

/* `plans.rs` writes what these two read. An offset of 0 is none. */
static const int *read_side(const int *plans, const int *at, struct side *side)
{
    const unsigned *words = (const unsigned *)plans;
    *side = (struct side){at[0], at[1], at[2], at[3], plans + at[4], plans + at[5], at[6] ? words + at[6] : NULL, at[7] ? words + at[7] : NULL};
    return at + 8;
}

static void read_calls(const int *plans)
{
    static struct call own[2];
    const int *at = plans + plans[run.plan + rank];
    calls = own, call_count = *at++;
    for (int index = 0; index < call_count; index++) {
        own[index].root = *at++;
        at = read_side(plans, read_side(plans, at, &own[index].send), &own[index].receive);
    }
}

static void choose_algorithm(const struct run *before)
{
    if (run.value == before->value && !strcmp(run.variable, before->variable))
        return;
    if (before->variable[0] != '-') {
        /* This leaves the choice to the library. */
        set_variable(before->variable, &(int){0});
        PMPI_Comm_free(&world);
        world = MPI_COMM_WORLD;
    }
    if (run.variable[0] != '-') {
        need(set_variable(run.variable, &run.value), "MPI_T does not let an algorithm be chosen");
        /* Open MPI reads the choice when it makes a communicator. */
        PMPI_Comm_dup(MPI_COMM_WORLD, &world);
    }
}

static void report_crash(int signal)
{
    say("crash", "%s\t%d", SHARES_PROCESS ? "" : (char *)status->call, signal);
    raise(signal);
}

static void carry_out_all(FILE *runs)
{
    const int *plans = mapped("plans");
    known = mapped("../known");
    file_name = strdup(path_of(file_name));
    prepare();
    int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (int index = 0; !SHARES_PROCESS && index < 5; index++)
        sigaction(crashes[index], &(struct sigaction){.sa_handler = report_crash, .sa_flags = SA_RESETHAND}, NULL);

    struct run before = {.variable = "-"};
    for (int must_end = 0; !must_end; before = run) {
        if (fscanf(runs, "%d %d %d %d %d %ld %255s %127s %d", &run.case_number, &run.cycle, &run.quiet_cycles, &run.longest_period,
                   &run.compares, &run.plan, run.choices, run.variable, &run.value) != 9)
            return;
        status->runs_begun++;
        is_declined = 0;
        choose_algorithm(&before);
        if (run.plan)
            read_calls(plans);
        must_end = examine(run.plan ? collective : cycles[run.cycle]);
        for (; call_count; call_count--)
            free(calls[call_count - 1].send.memory), free(calls[call_count - 1].receive.memory);
    }
}

/* The probe has every function, whatever the MPI has. */
static int has_function(const char *name)
{
    for (struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        void *handle = *module->l_name ? dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (handle && !dlsym(handle, "smpi_probe_meter") && dlsym(handle, name))
            return 1;
    }
    return 0;
}

static void list(FILE *functions)
{
    for (char name[64] = "P"; fscanf(functions, "%62s", name + 1) == 1;)
        if (has_function(name))
            say("function", "%s", name + 1);
    list_variables();
}

/* So that a fault that depends on an address does not come and go. Where a sandbox refuses that, the heap at least gets
 * the same low 32 bits each time. */
static void fix_addresses(char **argv)
{
    int present = personality(0xffffffff);
    if (SHARES_PROCESS || present & ADDR_NO_RANDOMIZE)
        return;
    if (personality(present | ADDR_NO_RANDOMIZE) != -1)
        execv("/proc/self/exe", argv);
    sbrk(-(uint32_t)(uintptr_t)sbrk(0));
}

static void set_limits(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (limit.rlim_max / 8 < MOST_DESCRIPTORS)
        most_descriptors = limit.rlim_max / 8;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* New pages for every large buffer would take most of the time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

/* The arguments are the job's folder, its ranks, `list` or `run`, and its lane. */
int main(int argc, char **argv)
{
    fix_addresses(argv);
    folder = argv[1];
    int wanted_ranks = atoi(argv[2]), only_lists = !strcmp(argv[3], "list"), lane = atoi(argv[4]);
    if ((log_file = open(path_of("log"), O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        return perror(path_of("log")), 1;
    need(smpi_probe_meter && smpi_probe_meter(), "the heap cannot be counted; the MPI must be a shared library, and malloc libc's or a shared one");
    set_limits();

    MPI_Init(&argc, &argv);
    world = MPI_COMM_WORLD;
    PMPI_Comm_rank(world, &rank);
    PMPI_Comm_size(world, &size);
    need(size == wanted_ranks, "the ranks do not form one job; the launcher and the compiler wrapper must be of the same MPI");
    status = (struct status *)mapped("status") + rank;
    status->process = getpid();
    PMPI_Comm_dup(world, &control);
    PMPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    PMPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    FILE *task = fopen(path_of("task"), "r");
    need(task != NULL, "the task of the job cannot be opened");
    if (!only_lists) {
        start_taking_turns(lane);
        carry_out_all(task);
        stop_timer();
    } else if (rank == 0) {
        list(task);
    }
    meet(0);
    if (rank == 0)
        say("done", "%s", "");
    PMPI_Comm_free(&control);
    MPI_Finalize();
    return 0;
}
