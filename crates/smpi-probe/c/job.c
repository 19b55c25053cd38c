/* Learns a rank's job from its environment and its ancestors, so that the probe needs no message of its own. */
#include "job.h"
#include "record.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_NAME = 1024, LONGEST_LINE = 2 << 20, MOST_ANCESTORS = 16, PARENT_FIELD = 4, START_TIME_FIELD = 22 };

static const char *const launchers[] = {"mpiexec", "mpirun", "orterun", "prterun", "srun", "aprun", "jsrun"};
static const char *const test_variables[] = {SMPI_TEST_VARIABLES};
static const char *const size_variables[] = {SMPI_SIZE_VARIABLES};

/* Pairs that name a job. A launcher inside a batch job leaves that one's variables to only some ranks, so it is first. */
static const char *const job_variables[][2] = {
    {"I_MPI_HYDRA_UUID", "I_MPI_HYDRA_UUID"},
    /* Open MPI 4's namespaces have 16 bits of chance. */
    {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
    {"PMIX_NAMESPACE", "PMIX_NAMESPACE"},
    {"FLUX_JOB_ID", "FLUX_JOB_ID"},
    {"PALS_APID", "PALS_APID"},
    {"ALPS_APP_ID", "ALPS_APP_ID"},
    {"SLURM_JOB_ID", "SLURM_STEP_ID"},
};

static char test[LONGEST_NAME], working_folder[PATH_MAX];

/* A process's arguments, each with its 0. */
struct line {
    char *words, *end;
};

#define EACH_WORD(word, line) for (const char *word = (line).words; word < (line).end; word += strlen(word) + 1)

static const char *first_value(const char *const *variables, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const char *value = getenv(variables[index]);
        if (value && value[0])
            return value;
    }
    return "";
}

void smpi_job_at_load(void)
{
    snprintf(test, sizeof test, "%s", first_value(test_variables, SMPI_LENGTH(test_variables)));
    if (!getcwd(working_folder, sizeof working_folder))
        working_folder[0] = 0;
}

int smpi_is_launcher(const char *program)
{
    const char *name = basename(program);
    size_t length = strcspn(name, "._");
    for (size_t index = 0; index < SMPI_LENGTH(launchers); index++)
        if (strlen(launchers[index]) == length && !strncmp(name, launchers[index], length))
            return 1;
    return 0;
}

/* Reads a file of a process into `text`, ends it with a 0, and returns where that is. */
static char *read_about(int process, const char *name, char *text, size_t room)
{
    char path[64], *end = text;
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t count; file >= 0 && (count = read(file, end, room - 1 - (end - text))) > 0;)
        end += count;
    if (file >= 0)
        close(file);
    *end = 0;
    return end;
}

/* Field `number` of a process's `stat`, counted as in proc(5). 0 if it cannot be read. */
static unsigned long long status_field(int process, int number)
{
    char status[1024];
    read_about(process, "stat", status, sizeof status);
    const char *field = strrchr(status, ')');
    for (int index = 2; field && index < number; index++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

void smpi_name_process(int process, char name[SMPI_LONGEST_PROCESS_NAME])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    snprintf(name, SMPI_LONGEST_PROCESS_NAME, "%s.%d.%llu", host, process, status_field(process, START_TIME_FIELD));
}

static const char *value_of(struct line line, const char *option)
{
    EACH_WORD(word, line)
        if (!strcmp(word, option) && word + strlen(word) + 1 < line.end)
            return word + strlen(word) + 1;
    return NULL;
}

static void add_fact(enum smpi_about about, uint64_t number, const char *text)
{
    smpi_lock();
    smpi_record_append(SMPI_SORT_FACT, &(struct smpi_fact){about, number}, sizeof(struct smpi_fact), text, strlen(text));
    smpi_unlock();
}

/* By name only, since a launcher may cut up its own arguments. It has left them in a note. */
static void add_launcher(int process)
{
    char name[SMPI_LONGEST_PROCESS_NAME];
    smpi_name_process(process, name);
    add_fact(SMPI_ABOUT_LAUNCHER, 0, name);
}

/* Hydra tells a job's name only to its proxies, and Automake a test's only to its driver. Returns whether the job is named. */
static int ask_ancestors(char *buffer)
{
    int has_job = 0, has_launcher = 0, process = getppid();
    for (int depth = 0; depth < MOST_ANCESTORS && process > 1; depth++, process = status_field(process, PARENT_FIELD)) {
        struct line line = {buffer, read_about(process, "cmdline", buffer, LONGEST_LINE)};
        const char *port = value_of(line, "--control-port"), *group = value_of(line, "--pgid"), *name = value_of(line, "--test-name");
        if (port && group && !has_job && !has_launcher) {
            add_fact(SMPI_ABOUT_JOB, 0, port);
            add_fact(SMPI_ABOUT_JOB, 0, group);
            has_job = 1;
        }
        if (smpi_is_launcher(line.words)) {
            add_launcher(process);
            has_launcher = 1;
        }
        if (name && !test[0] && value_of(line, "--trs-file"))
            snprintf(test, sizeof test, "%s", name);
    }
    return has_job;
}

static void ask_variables(void)
{
    for (size_t index = 0; index < SMPI_LENGTH(job_variables); index++) {
        const char *first = getenv(job_variables[index][0]), *second = getenv(job_variables[index][1]);
        if (first && second) {
            add_fact(SMPI_ABOUT_JOB, 0, first);
            add_fact(SMPI_ABOUT_JOB, 0, second);
            return;
        }
    }
}

void smpi_record_job(int is_spawned)
{
    char *buffer = smpi_pages(LONGEST_LINE);
    if (!buffer)
        return;
    struct line own = {buffer, read_about(getpid(), "cmdline", buffer, LONGEST_LINE)};
    EACH_WORD(word, own)
        add_fact(SMPI_ABOUT_ARGUMENT, 0, word);
    if (!ask_ancestors(buffer))
        ask_variables();
    smpi_release_pages(buffer, LONGEST_LINE);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    add_fact(SMPI_ABOUT_TIME, now.tv_sec * 1000000000ull + now.tv_nsec, "");
    add_fact(SMPI_ABOUT_LAUNCHED, atoi(first_value(size_variables, SMPI_LENGTH(size_variables))), "");
    add_fact(SMPI_ABOUT_SPAWNED, is_spawned, "");
    add_fact(SMPI_ABOUT_FOLDER, 0, working_folder);
    add_fact(SMPI_ABOUT_TEST, 0, test);
}
