/* A rank's part in its job: the files of the job's folder, and meetings with the other ranks. */

static const char *folder;
static int log_file;
/* The driver's own messages use the PMPI names, on this communicator. */
static MPI_Comm control;

/* This rank's slot of the file `status`, which outlasts a crash and shows a hang. `status.rs` reads it. */
static volatile struct status {
    uint32_t runs_begun, process, cycles;
    char call[52];
} *status;

/* A line of the file `task`. `progress.rs` writes it. */
static struct run {
    int case_number, cycle, quiet_cycles, longest_period, compares, value;
    long plan;
    char choices[256], variable[128];
} run;

static const char *path_of(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

/* Appends a line to the file `log`. */
__attribute__((format(printf, 2, 3))) static void say(const char *event, const char *format, ...)
{
    char line[1 << 14];
    va_list arguments;
    va_start(arguments, format);
    int start = sprintf(line, "%s\t%d\t%d\t", event, rank, status ? (int)status->runs_begun - 1 : 0);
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

static void *mapped(const char *name)
{
    struct stat facts;
    int file = open(path_of(name), O_RDWR);
    need(file >= 0 && !fstat(file, &facts), "a file of the job cannot be opened");
    void *pages = mmap(NULL, facts.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    need(pages != MAP_FAILED, "a file of the job cannot be mapped");
    close(file);
    return pages;
}

/* Where ranks share a process, another may be in any call. The stack then has to tell which. */
static void enter(const char *call, const void *loop)
{
    strncpy((char *)status->call, call, sizeof status->call - 1);
    smpi_probe_enter(SHARES_PROCESS ? "?" : call, loop);
}

/* Returns the bits that any rank has set, once all are here. */
static int meet(int own)
{
    enter("", NULL);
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
