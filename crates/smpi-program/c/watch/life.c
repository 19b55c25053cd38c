/* The start and end of a watched rank: its record's file, the check that this is the right MPI, and crashes. */
#define _GNU_SOURCE
#include "shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BAD_INPUT = 2 };

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_actions[NSIG];

/* Read at load, since a program may clear its environment. */
static char folder[PATH_MAX];

__attribute__((constructor(103))) static void read_folder(void)
{
    const char *value = getenv("SMPI_WATCH_FOLDER");
    snprintf(folder, sizeof folder, "%s", value ? value : "");
}

/* Leaves the message where `smpi report` finds it, if the disk allows. */
static void complain(const char *problem, const char *detail)
{
    char path[PATH_MAX + 16];
    fprintf(stderr, "smpi: %s: %s\n", problem, detail);
    snprintf(path, sizeof path, "%s/error", folder);
    FILE *file = folder[0] ? fopen(path, "wx") : NULL;
    if (file) {
        fprintf(file, "%s: %s", problem, detail);
        fclose(file);
    }
}

void *smpi_find_real(const char *name)
{
    smpi_inside++;
    void *function = dlsym(RTLD_NEXT, name);
    smpi_inside--;
    if (!function) {
        complain("the program's MPI lacks a function that the shim was built for", name);
        _exit(BAD_INPUT);
    }
    return function;
}

static int find_other_mpi(struct dl_phdr_info *info, size_t size, void *unused)
{
    const char *name = basename(info->dlpi_name);
    (void)size, (void)unused;
    if ((strncmp(name, "libmpi.so", 9) && strncmp(name, "libmpich.so", 11)) || !strcmp(name, SMPI_MPI_LIBRARY))
        return 0;
    complain("the shim was built for " SMPI_MPI_LIBRARY "; name the right compiler wrapper with --mpicc, as the program uses", name);
    _exit(BAD_INPUT);
}

/* A program that is started by a script shows only now which MPI it has. */
void smpi_before_init(void)
{
    dl_iterate_phdr(find_other_mpi, NULL);
}

/* Steps aside after one signal. A fault then comes again, to whoever was to have it. */
static void note_crash(int signal, siginfo_t *info, void *context)
{
    (void)context;
    sigaction(signal, &earlier_actions[signal], NULL);
    smpi_script_frames = NULL;
    smpi_record_ending(SMPI_CRASHES, signal);
    if (info->si_code <= 0)
        raise(signal);
}

void smpi_after_init(void)
{
    MPI_Comm parent;
    int rank, size;
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX + 128];
    /* Spawned processes have a world of their own, whose ranks would clash with the job's. */
    PMPI_Comm_get_parent(&parent);
    if (!folder[0] || parent != MPI_COMM_NULL || smpi_header->phase != SMPI_STARTING)
        return;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    smpi_header->rank = rank;
    smpi_header->size = size;
    smpi_header->phase = SMPI_RUNNING;
    gethostname(host, sizeof host - 1);
    snprintf(path, sizeof path, "%s/%d.%s.%d.rank", folder, rank, host, (int)getpid());
    smpi_inside++;
    int error = smpi_record_open(path);
    if (error) {
        char problem[sizeof path + 16];
        snprintf(problem, sizeof problem, "cannot write %s", path);
        complain(problem, strerror(error));
    }
    smpi_inside--;
    const struct sigaction action = {.sa_sigaction = note_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t index = 0; index < sizeof crash_signals / sizeof *crash_signals; index++)
        sigaction(crash_signals[index], &action, &earlier_actions[crash_signals[index]]);
}
