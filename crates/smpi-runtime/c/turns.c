/* The ranks of a job take turns on one core, and other jobs have the other cores. A rank that waits for one on another
 * core would spin for as long as that core is busy. */

enum { TIMED_MEETINGS = 4, SLOW_MEETING_MICROSECONDS = 300, YIELD_MICROSECONDS = 40 };

#ifdef MPICH
/* MPICH never yields, but most builds come here in each round of a wait. */
unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*behind)(void *);
    if (!behind)
        behind = dlsym(RTLD_NEXT, "ucp_worker_progress");
    unsigned events = behind(worker);
    if (!events && size > 1)
        sched_yield();
    return events;
}
#endif

static void yield(int signal)
{
    sched_yield();
}

static void stop_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void move_to_core(int lane)
{
    cpu_set_t allowed, one;
    /* The launcher may have bound this rank to a core of its own. */
    if (sched_getaffinity(getppid(), sizeof allowed, &allowed))
        return;
    int wanted = lane % CPU_COUNT(&allowed), core = 0;
    while (!CPU_ISSET(core, &allowed) || wanted--)
        core++;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void start_taking_turns(int lane)
{
    if (SHARES_PROCESS || size == 1)
        return;
    meet(0);
    move_to_core(lane);
    meet(0);
    long start = milliseconds();
    for (int done = 0; done < TIMED_MEETINGS; done++)
        meet(0);
    /* An MPI that spins keeps the core for a whole time slice. A timer then makes it yield. */
    if (!meet(1000 * (milliseconds() - start) / size > TIMED_MEETINGS * SLOW_MEETING_MICROSECONDS))
        return;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = yield, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, YIELD_MICROSECONDS}, {0, YIELD_MICROSECONDS}}, NULL);
}
