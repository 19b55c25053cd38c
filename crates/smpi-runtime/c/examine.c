/* Repeats the cycle of a run for as long as some site keeps more, and logs the levels that `leaks.rs` judges.
 *
 * A site is a call with one stack inside the library. Once it has risen to the end in a case, that case no longer looks
 * at it, so that one leak hides no other. Other cases then need only a short look at it. */

enum {
    WARM_UP = 2,
    /* Unexpected messages would pile up if a rank could run further ahead. */
    CYCLES_BETWEEN_MEETINGS = 8,
    LONGEST_FIRST_STRETCH = 64,
    /* A free list may grow once or twice when the timing changes. */
    FEWEST_RISES = 6,
    FEWEST_CYCLES = 16,
    FEWEST_SLOW_CYCLES = 64,
    CYCLES_OF_SHORT_LOOK = 256,
    USUAL_CYCLES = 4096,
    MOST_CYCLES = 1 << 20,
    /* Of the processor's time, so that a loaded machine makes as many cycles. */
    USUAL_MILLISECONDS = 700,
    MOST_MILLISECONDS = 3000,
    /* By the clock, for a call that sleeps while the launcher works. */
    MOST_SECONDS = 40,
    MOST_BYTES = 256 << 20,
    MOST_MAPPINGS = 8192,
    MOST_DESCRIPTORS = 2048,
    MOST_SITES = 1 << 14,
    KNOWN_SLOTS = 1 << 18,
};

/* What a rank says at a meeting. */
enum { IS_RISING = 1, IS_UNSURE = 2, IS_NEW = 4, HAD_NEW = 8, IS_SPENT = 16, IS_OVERDUE = 32, IS_FULL = 64, IS_BURDENED = 128 };

/* The openers of descriptors come first. */
static struct smpi_probe_site sites[MOST_SITES];
static long site_count;

struct level {
    long objects, bytes;
};

static struct history {
    struct level start, highest_at_meeting, highest;
    /* The cycles that were done at the last meeting with a rise, and at the last rise. */
    int rose_by, rose_at, rises;
    /* The gains after the latest doublings, the newest first. */
    struct level doublings[5];
} histories[MOST_SITES];

/* The keys of the sites that have risen to the end, alone and with their case. All jobs share this set. */
static uint64_t *known;
static long most_descriptors = MOST_DESCRIPTORS;
static int is_wrong, has_new;
/* What this job has leaked. */
static struct level burden;

static uint64_t *slot_of(uint64_t key)
{
    size_t slot = key % KNOWN_SLOTS;
    while (known[slot] && known[slot] != key)
        slot = (slot + 1) % KNOWN_SLOTS;
    return &known[slot];
}

static void remember(uint64_t key)
{
    while (!__sync_bool_compare_and_swap(slot_of(key), 0, key) && *slot_of(key) != key)
        ;
}

static uint64_t key_in_case(long index)
{
    return sites[index].key * 0x9e3779b97f4a7c15 + run.case_number;
}

static int is_judged(long index)
{
    return sites[index].key && !*slot_of(key_in_case(index));
}

static int measures(void)
{
    return !SHARES_PROCESS || rank == 0;
}

static void read_sites(void)
{
    if (!measures())
        return;
    memcpy(sites, openers, sizeof openers);
    long count = smpi_probe_sites(sites + MOST_OPENERS, MOST_SITES - MOST_OPENERS);
    need(count >= 0, "the meter has lost count of the heap");
    for (; site_count < MOST_OPENERS + count; site_count++)
        histories[site_count] = (struct history){0};
}

static struct level gain_of(long index)
{
    return (struct level){sites[index].objects - histories[index].start.objects, sites[index].bytes - histories[index].start.bytes};
}

/* Returns whether it had to. */
static int lift(struct level *highest, struct level now)
{
    struct level before = *highest;
    highest->objects = now.objects > before.objects ? now.objects : before.objects;
    highest->bytes = now.bytes > before.bytes ? now.bytes : before.bytes;
    return now.objects > before.objects || now.bytes > before.bytes;
}

static void start_counting(void)
{
    read_sites();
    for (long index = 0; index < site_count; index++)
        histories[index] = (struct history){.start = {sites[index].objects, sites[index].bytes}};
    if (SHARES_PROCESS)
        meet(0);
}

static void note_rises(int done)
{
    read_sites();
    for (long index = 0; index < site_count; index++)
        if (lift(&histories[index].highest, gain_of(index)))
            histories[index].rose_at = done, histories[index].rises++;
}

/* Ends with a meeting, so that no message is under way. Returns whether some result was wrong. */
static int repeat(void (*cycle)(void), int done, int until, int notes_rises)
{
    while (done++ < until) {
        cycle();
        status->cycles++;
        if ((done % CYCLES_BETWEEN_MEETINGS == 0 || done == until) && meet(is_wrong))
            return 1;
        if (notes_rises)
            note_rises(done);
    }
    return 0;
}

/* Growth in ever larger steps has one in the last three quarters of any time. */
static int is_rising(long index, int done)
{
    return histories[index].rose_by > done / 4;
}

static int trend(int done)
{
    int all = 0;
    for (long index = 0; index < site_count; index++) {
        struct history *history = &histories[index];
        struct level gain = gain_of(index);
        if (lift(&history->highest_at_meeting, gain) && is_judged(index))
            history->rose_by = done;
        if (!is_rising(index, done))
            continue;
        int is_new = !*slot_of(sites[index].key);
        long most_objects = index < MOST_OPENERS ? most_descriptors : sites[index].is_mapped ? MOST_MAPPINGS : LONG_MAX;
        has_new |= is_new;
        all |= IS_RISING | is_new * IS_NEW | (history->rises < FEWEST_RISES) * IS_UNSURE;
        all |= (gain.bytes >= MOST_BYTES || gain.objects >= most_objects) * IS_FULL;
    }
    return all | has_new * HAD_NEW;
}

static void log_levels(int done)
{
    int has_stack = 0;
    for (long index = 0; index < site_count; index++) {
        const struct smpi_probe_site *site = &sites[index];
        const struct history *history = &histories[index];
        struct level gain = gain_of(index);
        if ((!gain.objects && !gain.bytes) || !is_judged(index))
            continue;
        if (!has_stack++) {
            char name[32];
            sprintf(name, "%d.record", rank);
            need(!smpi_probe_save(path_of(name)), "a record cannot be written");
        }
        say("level", "%d\t%ld\t%s\t%s\t%u\t%ld\t%ld\t%d\t%d", done, index, site->call,
            index < MOST_OPENERS ? "descriptors" : site->is_mapped ? "mappings" : "heap", site->stack, gain.objects, gain.bytes,
            history->rose_at, history->rises >= FEWEST_RISES && is_rising(index, done));
    }
}

static long seconds_by_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (now.tv_sec * 1000000 + now.tv_nsec / 1000) * (SHARES_PROCESS ? 1 : size) / 1000;
}

/* Whether a leak in one of many calls would have come again. */
static int has_waited(int all, int done)
{
    return done >= run.longest_period || (all & IS_SPENT && done >= CYCLES_OF_SHORT_LOOK) || all & IS_OVERDUE;
}

static int has_seen_enough(int all, int done)
{
    if ((all & IS_FULL && done >= FEWEST_CYCLES) || (all & IS_OVERDUE && done >= FEWEST_SLOW_CYCLES) || done >= MOST_CYCLES)
        return 1;
    if (done < CYCLES_OF_SHORT_LOOK)
        return 0;
    if (all & IS_UNSURE || (all & HAD_NEW && !has_waited(all, done)))
        return 0;
    return !(all & IS_NEW) || (all & IS_SPENT && done >= USUAL_CYCLES);
}

/* Whether `leaks.rs` would take it for a cache as it stands. It may be that, or a cache with a leak behind it. */
static int is_slowing(long index)
{
    struct level late = histories[index].doublings[0], middle = histories[index].doublings[2], early = histories[index].doublings[4];
    return (late.objects <= middle.objects || late.objects - middle.objects < middle.objects - early.objects) &&
           (late.bytes <= middle.bytes || late.bytes - middle.bytes < middle.bytes - early.bytes);
}

static int note_doubling(int done)
{
    int is_unsure = 0;
    for (long index = 0; index < site_count; index++) {
        struct level *doublings = histories[index].doublings;
        memmove(doublings + 1, doublings, sizeof histories->doublings - sizeof *doublings);
        doublings[0] = gain_of(index);
        is_unsure |= is_rising(index, done) && is_slowing(index);
    }
    return is_unsure * IS_UNSURE;
}

/* Doubles the cycles until nothing rises, or too long for a cache. Returns whether the job must end. */
static int follow(void (*cycle)(void))
{
    long start = milliseconds(), deadline = seconds_by_clock() + MOST_SECONDS;
    start_counting();
    for (int done = 1;; done *= 2) {
        if (repeat(cycle, done / 2, done, 1))
            return 1;
        long spent = milliseconds() - start;
        int own = trend(done) | (spent >= USUAL_MILLISECONDS) * IS_SPENT | (spent >= MOST_MILLISECONDS) * IS_OVERDUE;
        own |= (seconds_by_clock() >= deadline) * IS_OVERDUE;
        own |= note_doubling(done);
        log_levels(done);
        int all = meet(own);
        if (rank == 0)
            say("followed", "%d", done);
        if (!(all & IS_RISING) && has_waited(all, done))
            return 0;
        if (all & IS_RISING && has_seen_enough(all, done)) {
            for (long index = 0; index < site_count; index++) {
                if (!is_rising(index, done) || histories[index].rises < FEWEST_RISES)
                    continue;
                remember(key_in_case(index));
                if (!is_slowing(index))
                    remember(sites[index].key);
            }
            if (rank == 0)
                say("rising", "%d", done);
            /* What has leaked may be on a list that each call goes through. */
            return all & IS_NEW;
        }
    }
}

/* A job that has leaked much is slow, and may run out of something. */
static int is_burdened(void)
{
    long descriptors = 0, mappings = 0, bytes = 0;
    for (long index = 0; index < site_count; index++) {
        descriptors += index < MOST_OPENERS && sites[index].key ? sites[index].objects : 0;
        mappings += sites[index].is_mapped ? gain_of(index).objects : 0;
        bytes += gain_of(index).bytes;
    }
    burden = (struct level){burden.objects + mappings, burden.bytes + bytes};
    return descriptors >= most_descriptors / 2 || burden.objects >= MOST_MAPPINGS / 2 || burden.bytes >= MOST_BYTES / 2;
}

/* Returns whether the job must end. */
static int examine(void (*cycle)(void))
{
    if (measures())
        smpi_probe_forget_sites();
    site_count = has_new = 0;
    long descriptors = 0;
    int all = 0;
    /* The warm-up is a stretch like the others. Where ranks share a process, the stacks of their meeting then are too. */
    for (int done = -WARM_UP, until = 0; done < run.quiet_cycles && !(all & IS_RISING); done = until) {
        until = done < 0 ? 0 : done ? 4 * done : LONGEST_FIRST_STRETCH;
        until = until < run.quiet_cycles ? until : run.quiet_cycles;
        if (repeat(cycle, done, until, 0))
            return 1;
        if (!until) {
            descriptors = measures() ? count_descriptors() : 0;
            start_counting();
            continue;
        }
        read_sites();
        int own = trend(until);
        if (measures() && !charges_descriptors && count_descriptors() > descriptors) {
            charges_descriptors = has_new = 1;
            charge_descriptors("");
            own |= IS_RISING;
        }
        all = meet(own | (until == run.quiet_cycles && is_burdened()) * IS_BURDENED);
    }
    if (all & IS_RISING)
        return follow(cycle) || meet(is_burdened());
    return all & IS_BURDENED;
}
