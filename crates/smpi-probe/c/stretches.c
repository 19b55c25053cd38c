/* Finds the accesses to a window that nothing can order with those of other ranks.
 *
 * A stretch lasts from one call that synchronises all ranks of a window to the next. Inside it, an access comes before
 * another rank's only if its rank signals after completing it, or the other rank has listened first: by reading a window, or
 * by a lock that makes it wait. An access with neither is lone, and two lone ones of a stretch are concurrent.
 *
 * The program's own stores show as bytes that have changed over a stretch. The simulator tells when it writes, so there
 * they are known for stores until the first thing arrives, which the program might notice. */
#include "facts.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_WINDOWS = 16, MOST_ACCESSES = 256 };
/* Stores are looked for in the start of a window, in a rank's first stretches, and as a few runs of bytes in each. */
enum { COPIED_BYTES = 64 << 10, MOST_COPIES = 256, MOST_COPIES_OF_WINDOW = 32, MOST_SEALS = 1024, MOST_RUNS = 16 };
/* The copies of a window: from the start of the stretch, with the stores since, and room for the latest. */
enum copy { AT_START, WITH_STORES, LATEST, COPIES };

struct window {
    uint64_t id, members, stretch;
    int rank;
    uintptr_t base; /* in disguise */
    size_t bytes;
    char *copies;
    uint32_t writes_at_seal;
    int is_open, has_copy, is_sealed, has_signalled, has_read, has_listened, has_access, has_polled;
};

static struct followed {
    struct smpi_access *access;
    uint64_t window;
    int is_complete;
} accesses[MOST_ACCESSES];

size_t smpi_followed_windows;
static struct window windows[MOST_WINDOWS];
static size_t access_count;
static int has_complete_access;
/* An exclusive lock, or a post and start, may be held over a synchronisation and order what follows it. */
static int has_other_order;

#define EACH_WINDOW(window) for (struct window *window = windows; window < windows + smpi_followed_windows; window++)

static struct window *window_for(const struct smpi_live_team *team)
{
    EACH_WINDOW(window)
        if (team && window->id == team->id)
            return window;
    return NULL;
}

static size_t copied_bytes(const struct window *window)
{
    return window->bytes < COPIED_BYTES ? window->bytes : COPIED_BYTES;
}

static char *copy_of(const struct window *window, enum copy which)
{
    return window->copies + which * copied_bytes(window);
}

/* The kernel does the reading, since the memory may be a device's or no longer mapped. */
static int copy(const struct window *window, enum copy to)
{
    struct iovec own = {copy_of(window, to), copied_bytes(window)}, from = {(void *)smpi_disguise(window->base), own.iov_len};
    return process_vm_readv(getpid(), &own, 1, &from, 1, 0) == (ssize_t)own.iov_len;
}

static void take_copy(struct window *window)
{
    static int copies;
    int wants_copy = window->bytes && window->stretch < MOST_COPIES_OF_WINDOW && copies < MOST_COPIES && !has_other_order;
    if (wants_copy && !window->copies)
        window->copies = smpi_pages(COPIES * copied_bytes(window));
    window->writes_at_seal = smpi_writes_now();
    window->is_sealed = window->has_copy = wants_copy && window->copies && copy(window, AT_START);
    if (window->has_copy)
        memcpy(copy_of(window, WITH_STORES), copy_of(window, AT_START), copied_bytes(window));
    copies += wants_copy;
}

static void unseal(struct window *window)
{
    window->is_sealed = window->is_sealed && smpi_is_own_doing_since(window->writes_at_seal) && copy(window, LATEST) &&
                        smpi_is_own_doing_since(window->writes_at_seal);
    if (window->is_sealed)
        memcpy(copy_of(window, WITH_STORES), copy_of(window, LATEST), copied_bytes(window));
}

void smpi_unseal_windows(void)
{
    smpi_lock();
    EACH_WINDOW(window)
        unseal(window);
    smpi_unlock();
}

void smpi_seal_windows(void)
{
    static int seals;
    smpi_lock();
    EACH_WINDOW(window) {
        window->writes_at_seal = smpi_writes_now();
        window->is_sealed = window->is_sealed && seals++ < MOST_SEALS && copy(window, LATEST) &&
                            !memcmp(copy_of(window, WITH_STORES), copy_of(window, LATEST), copied_bytes(window));
    }
    smpi_unlock();
}

SMPI_SELDOM void smpi_open_stretches(void)
{
    smpi_lock();
    EACH_WINDOW(window) {
        if (window->is_open)
            continue;
        /* What a rank stores before it first locks or synchronises is taken for the window's initial contents. */
        if (window->stretch)
            take_copy(window);
        window->is_open = 1;
        window->has_signalled = window->has_listened = window->has_polled = 0;
    }
    smpi_unlock();
}

void smpi_follow_window(const struct smpi_live_team *team, uintptr_t base, size_t bytes)
{
    smpi_lock();
    if (smpi_followed_windows < MOST_WINDOWS && team->size > 1)
        windows[smpi_followed_windows++] =
            (struct window){.id = team->id, .members = team->members, .rank = team->rank, .base = smpi_disguise(base), .bytes = bytes};
    smpi_unlock();
    smpi_open_stretches();
}

int64_t smpi_offset_in_window(const struct smpi_live_team *team, uintptr_t address)
{
    const struct window *window = window_for(team);
    return window && address - smpi_disguise(window->base) < window->bytes ? (int64_t)(address - smpi_disguise(window->base)) : -1;
}

static void listen(void)
{
    EACH_WINDOW(window)
        window->has_listened = 1;
}

void smpi_follow_access(const struct smpi_live_team *team, struct smpi_access *access, int is_complete)
{
    struct window *window = window_for(team);
    if (window && access && !access->lone_stretch && !window->has_listened && !window->has_polled && !has_other_order && access_count < MOST_ACCESSES)
        accesses[access_count++] = (struct followed){access, window->id, is_complete};
    has_complete_access |= is_complete;
    if (window)
        window->has_access = 1;
    int reads = !access || (access->side == SMPI_SIDE_TARGET && (access->mode == SMPI_MODE_READ || access->mode == SMPI_MODE_FETCH));
    if (reads && (is_complete || !window))
        listen();
    else if (reads)
        window->has_read = 1;
}

static void note_changes(const struct window *window, enum smpi_side side, const struct smpi_call *call, uint64_t stretch)
{
    size_t bytes = copied_bytes(window), runs = 0;
    const char *before = copy_of(window, AT_START), *after = copy_of(window, side == SMPI_SIDE_STORE ? WITH_STORES : LATEST);
    if (!memcmp(before, after, bytes))
        return;
    for (size_t start = 0, end; start < bytes && runs < MOST_RUNS; start = end + 1) {
        for (end = start; end < bytes && before[end] != after[end];)
            end++;
        if (end == start)
            continue;
        struct smpi_access store = {.members = window->members, .stack = call->site.stack, .target = window->rank, .offset = start};
        store.side = side;
        store.mode = SMPI_MODE_WRITE;
        store.is_dense = 1;
        store.at_origin.bytes = store.at_target.bytes = end - start;
        struct smpi_access *entry = smpi_record_access(store, call->name, 0);
        if (entry && !entry->lone_stretch)
            entry->lone_stretch = stretch;
        runs++;
    }
}

static void close_stretch(struct window *window, const struct smpi_call *call)
{
    uint64_t stretch = smpi_mix(window->id, window->stretch++) | 1;
    for (size_t index = access_count; index--;) {
        if (accesses[index].window == window->id) {
            accesses[index].access->lone_stretch = stretch;
            accesses[index] = accesses[--access_count];
        }
    }
    if (window->is_open && window->has_copy && !window->has_signalled && !window->has_listened && !has_other_order) {
        unseal(window);
        note_changes(window, SMPI_SIDE_STORE, call, stretch);
        if (copy(window, LATEST))
            note_changes(window, SMPI_SIDE_CHANGE, call, stretch);
    }
    window->is_open = window->is_sealed = 0;
}

static void complete(struct window *window)
{
    for (size_t index = 0; index < access_count; index++)
        accesses[index].is_complete |= accesses[index].window == window->id;
    has_complete_access = 1;
    if (window->has_read)
        listen();
    window->has_read = window->has_access = 0;
}

static void signal_to_others(void)
{
    for (size_t index = access_count; has_complete_access && index--;)
        if (accesses[index].is_complete)
            accesses[index] = accesses[--access_count];
    has_complete_access = 0;
    EACH_WINDOW(window)
        window->has_signalled = 1;
}

void smpi_note_signal(struct smpi_call *call, const struct smpi_live_team *team, int frees_it)
{
    enum smpi_step step = call->function->step;
    int opens_epoch = smpi_has(call, SMPI_MEANING_ASSERTIONS) && !step;
    int is_exclusive = smpi_has(call, SMPI_MEANING_LOCK_TYPE) && smpi_int(call, SMPI_MEANING_LOCK_TYPE) != smpi_abi.lock_shared;
    const struct smpi_live_team *among = step == SMPI_STEP_SYNCHRONIZES ? smpi_team_of(call) : NULL;
    smpi_lock();
    struct window *own = window_for(team);
    has_other_order |= opens_epoch && (is_exclusive || smpi_has(call, SMPI_MEANING_GROUP));
    if (own && opens_epoch && !own->stretch && !own->has_copy)
        take_copy(own);
    EACH_WINDOW(window)
        if (among && (among->members == window->members || (uint64_t)among->size == smpi_header->size))
            close_stretch(window, call);
    if (own && (frees_it || step == SMPI_STEP_BLOCKS))
        close_stretch(own, call);
    /* A flush with nothing to complete is in a loop that polls the window's memory. */
    if (own && step == SMPI_STEP_COMPLETES && !own->has_access)
        EACH_WINDOW(window)
            window->has_polled = 1;
    if (own && (frees_it || step == SMPI_STEP_BLOCKS || step == SMPI_STEP_COMPLETES))
        complete(own);
    /* Nobody can count on what is put before the next fence. */
    int is_silent = opens_epoch || step == SMPI_STEP_COMPLETES || (team && team->is_fenced && step == SMPI_STEP_POSTS);
    if (!call->function->has_window || !is_silent)
        signal_to_others();
    /* Such as MPI_Win_sync, in a loop that polls the window's memory. */
    if (call->function->has_window && !step && !opens_epoch)
        listen();
    if (own && frees_it) {
        smpi_release_pages(own->copies, COPIES * copied_bytes(own));
        *own = windows[--smpi_followed_windows];
    }
    smpi_unlock();
}
