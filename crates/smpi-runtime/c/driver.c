/* Carries out runs on an installed MPI, and repeats the cycle of each for as long as the process keeps more.
 *
 * It reads `runs` and `plans` in the folder of its job, and appends to
 * `log`. It ends at the first run that may have failed, and leaves the verdict to the judge.
 * Its own messages use the PMPI names, on a communicator of their own. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "smpi_probe.h"

#if defined SMPI_H
#define FAMILY "SimGrid"
#define SHARES_PROCESS 1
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

enum {
    WARM_UP = 2,
    /* Unexpected messages would pile up if a rank could run further ahead. */
    CYCLES_BETWEEN_MEETINGS = 8,
    LONGEST_FIRST_STRETCH = 64,
    /* From here on the records are saved, so that a leak is known even if the MPI runs out of something. */
    FIRST_SAVED = 256,
    MOST_CYCLES = 8192,
    MOST_BYTES = 64 << 20,
    MOST_DESCRIPTORS = 512,
    YIELD_MICROSECONDS = 40,
};

/* How many cycles of an object must keep nothing. The most is beyond MPICH's 2,048 communicator ids. */
enum { FEW = 64, SOME = 512, MANY = 4096 };

/* What a rank says at a meeting. */
enum { HAS_RISEN = 1, HAS_FALLEN = 2, IS_HEAVY = 4, IS_FULL = 8 };

static const char *folder;
static int log_file;
static MPI_Comm control;

/* This rank's slot of the file `status`, which outlasts a crash and shows a hang. */
static volatile struct status {
    uint64_t cycles;
    char call[56];
} *status;

static struct run {
    char cycle[64], choices[256], variable[128];
    int value, quiet_cycles, compares;
    long plan;
} run;
static int is_wrong, is_declined;

/* Once descriptors have risen, each new one is charged to the call after which it was first seen. */
static int charges_descriptors;
static const char *openers[1 << 14];

static const char *path_of(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

__attribute__((format(printf, 2, 3))) static void say(const char *event, const char *format, ...)
{
    char line[1 << 14];
    va_list arguments;
    va_start(arguments, format);
    int start = sprintf(line, "%s\t%d\t", event, rank);
    vsnprintf(line + start, sizeof line - start - 1, format, arguments);
    va_end(arguments);
    for (char *end = line; (end = strchr(end, '\n'));)
        *end = '\r';
    if (write(log_file, line, strlen(strcat(line, "\n"))) < 0)
        _exit(1);
}

static void need(int holds, const char *problem)
{
    if (holds)
        return;
    say("refused", "%s", problem);
    _exit(1);
}

static long count_descriptors(const char *call)
{
    static const char *earlier[sizeof openers / sizeof *openers];
    DIR *list = opendir("/proc/self/fd");
    need(list != NULL, "/proc/self/fd cannot be read");
    if (call) {
        memcpy(earlier, openers, sizeof openers);
        memset(openers, 0, sizeof openers);
    }
    long count = 0;
    for (struct dirent *entry; (entry = readdir(list)); count++) {
        size_t number = atoi(entry->d_name);
        if (call && number < sizeof openers / sizeof *openers && (int)number != dirfd(list))
            openers[number] = earlier[number] ? earlier[number] : call;
    }
    closedir(list);
    return count;
}

static void enter(const char *call)
{
    strncpy((char *)status->call, call, sizeof status->call - 1);
    smpi_probe_enter(call);
}

static int leave(const char *call, int code)
{
    if (charges_descriptors)
        count_descriptors(call);
    if (code == MPI_SUCCESS)
        return code;
    int class, length;
    char text[MPI_MAX_ERROR_STRING] = "";
    PMPI_Error_class(code, &class);
    /* An algorithm that is forced on a call may say that it is not made for it. */
    if (class == MPI_ERR_UNSUPPORTED_OPERATION && strstr(run.choices, ",forced,"))
        return is_declined = 1;
    PMPI_Error_string(code, text, &length);
    say("error", "%s\t%s", call, text);
    _exit(1);
}

static void wrong(const char *side, int word, unsigned found, unsigned expected)
{
    if (!is_wrong && !is_declined && run.compares) {
        say("wrong", "%s\t%d\t%u\t%u", side, word, found, expected);
        is_wrong = 1;
    }
}

static struct cycle {
    const char *name;
    void (*function)(void);
    int fewest_ranks, quiet_cycles;
} cycles[256];
static int cycle_count;

#define CYCLE(family, name, fewest_ranks, quiet_cycles) \
    static void family##_##name(void); \
    __attribute__((constructor)) static void offer_##family##_##name(void) \
    { \
        cycles[cycle_count++] = (struct cycle){#family "/" #name, family##_##name, fewest_ranks, quiet_cycles}; \
    } \
    static void family##_##name(void)
#define WHEN(choice) if (strstr(run.choices, "," choice ","))

#if MPI_VERSION >= 4
#define PERSISTENT_PREFIX "MPI_"
#elif defined OMPI_HAVE_MPI_EXT_PCOLLREQ
#define PERSISTENT_PREFIX "MPIX_"
#else
#define PERSISTENT_PREFIX ""
#endif

/* It has a macro for each MPI function of the next two files, which goes through `enter` and `leave`. */
#include "checked.h"

#include "cycles.c"
#include "sweep.c"

/* Returns what any rank says, once all are here. */
static int meet(int own)
{
    enter("");
    int all = own, other;
    if (rank) {
        PMPI_Send(&own, 1, MPI_INT, 0, 0, control);
        PMPI_Recv(&all, 1, MPI_INT, 0, 0, control, MPI_STATUS_IGNORE);
        return all;
    }
    for (int peer = 1; peer < size; peer++, all |= other)
        PMPI_Recv(&other, 1, MPI_INT, peer, 0, control, MPI_STATUS_IGNORE);
    for (int peer = 1; peer < size; peer++)
        PMPI_Send(&all, 1, MPI_INT, peer, 0, control);
    return all;
}

struct level {
    long blocks, bytes, descriptors;
};

static int measures(void)
{
    return !SHARES_PROCESS || rank == 0;
}

/* Ends with a meeting. Returns whether some result was wrong. */
static int repeat(void (*cycle)(void), int times)
{
    for (int done = 1; done <= times; done++) {
        cycle();
        status->cycles++;
        if ((done % CYCLES_BETWEEN_MEETINGS == 0 || done == times) && meet(is_wrong))
            return 1;
    }
    return 0;
}

static struct level level_now(void)
{
    struct level level = {0};
    if (measures()) {
        smpi_probe_level(&level.blocks, &level.bytes);
        level.descriptors = count_descriptors(NULL);
    }
    return level;
}

static int trend(struct level first, struct level last, struct level now)
{
    long bytes = now.bytes - first.bytes, descriptors = now.descriptors - first.descriptors;
    int has_risen = now.blocks > last.blocks || now.bytes > last.bytes || now.descriptors > last.descriptors;
    return has_risen * HAS_RISEN | (now.bytes < last.bytes) * HAS_FALLEN |
           (bytes >= MOST_BYTES / 8 || descriptors >= MOST_DESCRIPTORS / 8) * IS_HEAVY |
           (bytes >= MOST_BYTES || descriptors >= MOST_DESCRIPTORS) * IS_FULL;
}

static void save(int done, struct level level)
{
    if (!measures())
        return;
    char name[64];
    sprintf(name, "%d.%d.record", rank, done);
    need(!smpi_probe_save(path_of(name)), "a record cannot be written");
    const char *opener = "";
    for (size_t number = 0; number < sizeof openers / sizeof *openers; number++)
        opener = openers[number] && *openers[number] ? openers[number] : opener;
    say("saved", "%d\t%ld\t%s", done, level.descriptors, opener);
}

/* Each stretch is as long as all before it. Returns whether the job must end. */
static int examine(void (*cycle)(void))
{
    if (repeat(cycle, WARM_UP))
        return 1;
    struct level first = level_now(), last = first;
    meet(0);
    int stretch = run.quiet_cycles < LONGEST_FIRST_STRETCH ? run.quiet_cycles : LONGEST_FIRST_STRETCH;
    for (int done = 0, saved = 0;; stretch = done) {
        if (repeat(cycle, stretch))
            return 1;
        struct level now = level_now();
        int all = meet(trend(first, last, now));
        /* What an earlier run gives back late could hide a gain. */
        int is_unsettled = !done && all & HAS_FALLEN;
        done += stretch;
        if (!(all & HAS_RISEN) && !is_unsettled && done >= run.quiet_cycles)
            return 0;
        if (now.descriptors > last.descriptors && !charges_descriptors)
            charges_descriptors = 1, count_descriptors("");
        saved = all & HAS_RISEN && (done >= FIRST_SAVED || all & IS_HEAVY) ? saved + 1 : 0;
        if (saved) {
            save(done, now);
            meet(0);
        }
        if (saved >= 3 && (done >= MOST_CYCLES || all & IS_FULL)) {
            say("rising", "%d", done);
            return 1;
        }
        last = now;
    }
}

static void *mapped(const char *name, int protection)
{
    struct stat facts;
    int file = open(path_of(name), O_RDWR);
    need(file >= 0 && !fstat(file, &facts), "a file of the job cannot be opened");
    void *pages = mmap(NULL, facts.st_size, protection, MAP_SHARED, file, 0);
    need(pages != MAP_FAILED, "a file of the job cannot be mapped");
    close(file);
    return pages;
}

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

#if SHARES_PROCESS
static void list_variables(void)
{
}

static int set_variable(const char *name, const int *value)
{
    return 0;
}
#else
static void start_tool_interface(void)
{
    static int provided = -1;
    need(provided >= 0 || MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS, "MPI_T cannot be started");
}

/* Returns whether the library lets it. Without a value, it writes the one that is there. */
static int set_variable(const char *name, const int *value)
{
    int index, count, present;
    MPI_T_cvar_handle handle;
    start_tool_interface();
    if (MPI_T_cvar_get_index(name, &index) || MPI_T_cvar_handle_alloc(index, NULL, &handle, &count))
        return 0;
    int is_set = !MPI_T_cvar_read(handle, &present) && !MPI_T_cvar_write(handle, value ? value : &present);
    MPI_T_cvar_handle_free(&handle);
    return is_set;
}

static void list_variables(void)
{
    int count = 0;
    start_tool_interface();
    MPI_T_cvar_get_num(&count);
    Dl_info library;
    if (dladdr(MPI_COMM_DUP_FN, &library))
        say("library", "%s", library.dli_fname);
    for (int index = 0; index < count; index++) {
        char name[256], text[8192];
        int name_bytes = sizeof name, text_bytes = sizeof text, verbosity, binding, scope, items = 0, value;
        MPI_Datatype type;
        MPI_T_enum values;
        if (MPI_T_cvar_get_info(index, name, &name_bytes, &verbosity, &type, &values, text, &text_bytes, &binding, &scope) != MPI_SUCCESS)
            continue;
        say("variable", "%s\t%s", name, text_bytes > 1 ? text : "");
        if (values == MPI_T_ENUM_NULL || type != MPI_INT || !strstr(name, "algorithm"))
            continue;
        int is_writable = set_variable(name, NULL);
        MPI_T_enum_get_info(values, &items, text, (text_bytes = sizeof text, &text_bytes));
        for (int item = 0; item < items; item++)
            if (MPI_T_enum_get_item(values, item, &value, text, (text_bytes = sizeof text, &text_bytes)) == MPI_SUCCESS)
                say("value", "%s\t%d\t%s\t%d", name, value, text, is_writable);
    }
}

#endif

/* Returns whether the job must end. */
static int carry_out(const int *plans)
{
    void (*cycle)(void) = collective;
    for (int index = 0; index < cycle_count; index++)
        if (!strcmp(cycles[index].name, run.cycle))
            cycle = cycles[index].function;
    if (cycle == collective)
        read_calls(plans);
    int has_variable = run.variable[0] != '-';
    if (has_variable) {
        need(set_variable(run.variable, &run.value), "MPI_T does not let an algorithm be chosen");
        /* Open MPI reads the choice when it makes a communicator. */
        PMPI_Comm_dup(MPI_COMM_WORLD, &world);
    }
    is_declined = charges_descriptors = 0;
    memset(openers, 0, sizeof openers);
    int must_end = examine(cycle);
    if (has_variable) {
        /* This leaves the choice to the library. */
        set_variable(run.variable, &(int){0});
        PMPI_Comm_free(&world);
        world = MPI_COMM_WORLD;
    }
    for (; call_count; call_count--)
        free(calls[call_count - 1].send.memory), free(calls[call_count - 1].receive.memory);
    return must_end;
}

static void list(void)
{
    say("persistent", "%s", PERSISTENT_PREFIX);
    for (int index = 0; index < cycle_count; index++)
        say("cycle", "%s\t%d\t%d", cycles[index].name, cycles[index].fewest_ranks, cycles[index].quiet_cycles);
    list_variables();
}

static void yield(int signal)
{
    sched_yield();
}

/* An MPI that spins while it waits keeps the rank that it waits for from the core, for a whole time slice. */
static void take_turns(int microseconds)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = yield, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void carry_out_all(int takes_turns)
{
    const int *plans = mapped("plans", PROT_READ);
    FILE *runs = fopen(path_of("runs"), "r");
    need(runs != NULL, "the list of runs cannot be opened");
    file_name = strdup(path_of(file_name));
    if (takes_turns)
        take_turns(YIELD_MICROSECONDS);
    int must_end = 0;
    for (int index = 0; !must_end && fscanf(runs, "%63s %255s %127s %d %d %d %ld", run.cycle, run.choices, run.variable, &run.value,
                                            &run.quiet_cycles, &run.compares, &run.plan) == 7; index++) {
        if (rank == 0)
            say("run", "%d", index);
        meet(0);
        must_end = carry_out(plans);
        meet(0);
    }
    if (takes_turns)
        take_turns(0);
    fclose(runs);
}

/* So that a fault that depends on an address does not come and go. A sandbox may refuse. */
static void fix_addresses(char **argv)
{
    int present = personality(0xffffffff);
    if (!SHARES_PROCESS && !(present & ADDR_NO_RANDOMIZE) && personality(present | ADDR_NO_RANDOMIZE) != -1)
        execv("/proc/self/exe", argv);
}

/* The arguments are the job's folder, its ranks, and `list`, `run` or `take-turns`. */
int main(int argc, char **argv)
{
    fix_addresses(argv);
    folder = argv[1];
    const char *task = argv[3];
    int wanted_ranks = atoi(argv[2]);
    if ((log_file = open(path_of("log"), O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        return perror(path_of("log")), 1;
    need(smpi_probe_meter && smpi_probe_meter(), "the heap cannot be counted; the MPI must be a shared library, and malloc libc's or a shared one");
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    MPI_Init(&argc, &argv);
    world = MPI_COMM_WORLD;
    PMPI_Comm_rank(world, &rank);
    PMPI_Comm_size(world, &size);
    need(size == wanted_ranks, "the ranks do not form one job; the launcher and the compiler wrapper must be of the same MPI");
    status = (struct status *)mapped("status", PROT_READ | PROT_WRITE) + rank;
    PMPI_Comm_dup(world, &control);
    PMPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    if (strcmp(task, "list"))
        carry_out_all(!strcmp(task, "take-turns"));
    else if (rank == 0)
        list();
    if (rank == 0)
        say("done", "%s", "");
    PMPI_Comm_free(&control);
    MPI_Finalize();
    return 0;
}
