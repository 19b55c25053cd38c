/* How many objects each call stack has live, and how that went over the rank's communication steps. */
#include "record.h"

enum { REMEMBERED_POSTS = 1024, REMEMBERED_TALLIES = 64 };

uint64_t smpi_serial;
static struct smpi_map tallies;

static int is_communicating;
static uint64_t completions, step_peer, posted_peer;
static uint32_t step_stack;

/* The latest post of each line to each peer, by hash. */
static struct {
    uint64_t key, step;
} posts[REMEMBERED_POSTS];

SMPI_SELDOM static struct smpi_tally *look_up(enum smpi_counted counted, enum smpi_kind kind, const char *call, uint32_t stack)
{
    uint64_t key = smpi_mix(smpi_mix(0, (uintptr_t)call), (uint64_t)stack << 16 | counted << 8 | kind) | 1;
    struct smpi_slot *slot = smpi_map_add(&tallies, key);
    if (slot && !slot->pointer) {
        struct smpi_tally tally = {.counted = counted, .kind = kind, .stack = stack, .call = smpi_record_text(call)};
        slot->pointer = smpi_record_append(SMPI_SORT_TALLY, &tally, sizeof tally, NULL, 0);
    }
    return slot ? slot->pointer : NULL;
}

struct smpi_tally *smpi_tally_of(enum smpi_counted counted, enum smpi_kind kind, const char *call, uint32_t stack)
{
    static struct recent {
        const char *call;
        uint64_t rest;
        struct smpi_tally *tally;
    } recents[REMEMBERED_TALLIES];
    struct recent *recent = &recents[(stack + counted) % REMEMBERED_TALLIES];
    uint64_t rest = (uint64_t)stack << 16 | counted << 8 | kind;
    if (recent->call != call || recent->rest != rest)
        *recent = (struct recent){call, rest, look_up(counted, kind, call, stack)};
    return recent->tally;
}

/* What `Series::hold` does in the judge, with which a test compares it. */
SMPI_SELDOM static void hold(struct smpi_series *series, uint64_t value, uint64_t from, uint64_t to)
{
    uint32_t *floors = (uint32_t *)(series + 1), floor = value > UINT32_MAX ? UINT32_MAX : value;
    while (from < to) {
        uint64_t point = from >> series->shift;
        if (point == SMPI_SERIES_POINTS) {
            for (int index = 0; index < SMPI_SERIES_POINTS / 2; index++)
                floors[index] = floors[2 * index] < floors[2 * index + 1] ? floors[2 * index] : floors[2 * index + 1];
            series->shift++;
            continue;
        }
        if (point << series->shift == from || floor < floors[point])
            floors[point] = floor;
        uint64_t end = (point + 1) << series->shift;
        series->ticks = from = end < to ? end : to;
    }
}

SMPI_SELDOM static void start_series(struct smpi_level *level)
{
    static const uint32_t no_floors[SMPI_SERIES_POINTS];
    struct smpi_series empty = {0};
    level->series = smpi_number_of(smpi_record_append(SMPI_SORT_SERIES, &empty, sizeof empty, no_floors, sizeof no_floors));
    if (level->series)
        hold(smpi_entry_at(level->series), 0, 0, level->since);
}

void smpi_level_hold(struct smpi_level *level, uint64_t now, int shift)
{
    if (level->since >= now)
        return;
    /* Most stacks never have anything live at the end of a step, and so need no series. */
    if (!level->series && level->value >> shift)
        start_series(level);
    struct smpi_series *series = smpi_entry_at(level->series);
    /* In a long run, most changes fall inside a point, whose floor is lower already. */
    uint64_t point = level->series ? (now - 1) >> series->shift : 0;
    if (level->series && point << series->shift < level->since && ((uint32_t *)(series + 1))[point] <= level->value >> shift)
        series->ticks = now;
    else if (level->series)
        hold(series, level->value >> shift, level->since, now);
    level->since = now;
}

SMPI_SELDOM static void note_peak(struct smpi_tally *tally)
{
    struct smpi_climb *climb = &tally->climb;
    if (tally->objects.value > climb->peak)
        climb->peak = tally->objects.value;
    if (tally->bytes.value > climb->peak_bytes)
        climb->peak_bytes = tally->bytes.value;
    climb->is_one_batch = climb->completions_at_fill == completions;
    if (climb->rises && climb->last_rise == smpi_header->steps)
        return;
    climb->rises++;
    climb->last_rise = smpi_header->steps;
    climb->peer_changes += climb->last_peer != step_peer;
    climb->last_peer = step_peer;
    climb->step_stack = step_stack;
}

void smpi_tally_add(struct smpi_tally *tally, int64_t objects, int64_t bytes)
{
    if (tally->objects.since != smpi_header->steps) {
        smpi_level_hold(&tally->objects, smpi_header->steps, 0);
        smpi_level_hold(&tally->bytes, smpi_header->steps, SMPI_BYTES_SHIFT);
    }
    if (!tally->objects.value) {
        tally->climb.fills++;
        tally->climb.completions_at_fill = completions;
    }
    tally->objects.value += objects;
    tally->bytes.value += bytes;
    if (tally->objects.value > tally->climb.peak || tally->bytes.value > tally->climb.peak_bytes)
        note_peak(tally);
    else if (objects < 0 && smpi_header->phase == SMPI_PHASE_FINALIZING)
        tally->freed_in_finalize -= objects;
}

/* The clean-up inside MPI_Finalize may communicate, but the run is over. */
static void end_step(uint32_t stack, uint64_t peer)
{
    if (smpi_header->phase != SMPI_PHASE_RUNNING)
        return;
    smpi_header->steps++;
    step_stack = stack;
    step_peer = peer;
    if (stack) {
        struct smpi_stack *entry = smpi_entry_at(stack);
        entry->last_step = smpi_header->steps;
        if (!entry->first_step)
            entry->first_step = entry->last_step;
    }
}

void smpi_step_start(void)
{
    is_communicating = 1;
}

void smpi_step_post(uint32_t stack, uint64_t peer)
{
    uint64_t key = smpi_mix((uint64_t)stack << 32, (uint32_t)peer);
    __typeof__(&*posts) latest = &posts[key % REMEMBERED_POSTS];
    if (latest->key == key && latest->step == smpi_header->steps)
        end_step(stack, peer);
    posted_peer = peer;
    latest->key = key;
    latest->step = smpi_header->steps;
    is_communicating = 1;
}

void smpi_step_complete(uint32_t stack, uint64_t peer)
{
    completions++;
    /* A wait has no peer of its own. */
    if (is_communicating)
        end_step(stack, peer ? peer : posted_peer);
    is_communicating = posted_peer = 0;
}
