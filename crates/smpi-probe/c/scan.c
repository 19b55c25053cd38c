/* Tells the lost from the kept, and hangs each lost object under its root.
 *
 * Three floods mark the graph: what libc and the C++ library keep for themselves, what the program can still reach, and
 * what each root of the rest leads to. A handle is never kept: it has to be freed, whoever still has it. */
#include "graph.h"
#include "handles.h"

/* A node's mark. Those of lost nodes are `FIRST_ROOT` plus the number of their root. */
enum { UNMARKED, SYSTEMS, KEPT, CANDIDATE, FIRST_ROOT };

/* How many nodes before its turn a block is fetched. */
enum { LOOK_AHEAD = 8 };

#define NO_NODE SIZE_MAX

struct scan {
    struct smpi_roots roots;
    struct smpi_graph graph;
    size_t nodes, pending_count;
    uint32_t *marks, *pending;
    /* The present flood gives `mark` to nodes that have `replaced`. Its edges come from `source`, or from a root. */
    uint32_t mark, replaced;
    size_t source;
    int is_from_system, is_from_free_memory;
};

struct object {
    struct smpi_tally *tally;
    uint64_t count, bytes, serial;
};

static struct object object_at(const struct smpi_graph *graph, size_t node)
{
    if (node < graph->block_count) {
        const struct smpi_block *block = &graph->blocks[node];
        return (struct object){smpi_entry_at(block->tally), 1, block->bytes, block->serial};
    }
    const struct smpi_holder *holder = graph->handles[node - graph->block_count];
    return (struct object){holder->tally, holder->count, holder->count * holder->bytes, holder->serial};
}

static int is_programs(const struct smpi_tally *tally)
{
    return tally->counted == SMPI_COUNTED_BLOCKS || tally->counted == SMPI_COUNTED_HANDLES;
}

static int leads_to_block(const struct scan *scan, const struct smpi_block *block, size_t offset)
{
    /* libc's allocator points at chunks, whose heads overlap the end of the block before. */
    if ((scan->is_from_system || scan->is_from_free_memory) && offset && offset + 8 >= block->bytes)
        return 0;
    /* Streams are chained to each other, and libc has the chain. */
    if (block->is_stream)
        return !scan->is_from_system && (scan->source >= scan->graph.block_count || !scan->graph.blocks[scan->source].is_stream);
    return scan->mark != SYSTEMS || block->is_systems || !is_programs(smpi_entry_at(block->tally));
}

/* Notes whose block first led to one of this stack's, so that the judge can hang one pile under another. */
static void note_keeper(const struct scan *scan, struct smpi_tally *tally)
{
    uint32_t keeper = scan->source == NO_NODE ? SMPI_KEPT_BY_ROOT : scan->graph.blocks[scan->source].tally;
    if (!tally->fate.keeper)
        tally->fate.keeper = keeper;
}

static void reach(void *data, size_t node, size_t offset)
{
    struct scan *scan = data;
    uint32_t mark = scan->marks[node];
    if (mark != scan->replaced)
        return;
    if (node < scan->graph.block_count && !leads_to_block(scan, &scan->graph.blocks[node], offset))
        return;
    struct smpi_tally *tally = object_at(&scan->graph, node).tally;
    if (scan->mark > KEPT && !is_programs(tally))
        return;
    if (scan->mark == KEPT)
        note_keeper(scan, tally);
    scan->marks[node] = scan->mark;
    scan->pending[scan->pending_count++] = node;
}

static void start_flood(struct scan *scan, uint32_t mark, uint32_t replaced)
{
    scan->mark = mark;
    scan->replaced = replaced;
    scan->source = NO_NODE;
}

static void flood(struct scan *scan)
{
    scan->is_from_system = 0;
    for (size_t next = 0; next < scan->pending_count; next++) {
        size_t soon = next + LOOK_AHEAD < scan->pending_count ? scan->pending[next + LOOK_AHEAD] : NO_NODE;
        if (soon < scan->graph.block_count)
            __builtin_prefetch((void *)scan->graph.blocks[soon].key);
        scan->source = scan->pending[next];
        smpi_edges_from_node(&scan->graph, scan->source, reach, scan);
    }
    scan->pending_count = 0;
}

static void reach_from_roots(struct scan *scan, enum smpi_root_sort sort)
{
    const struct smpi_ranges *roots = &scan->roots.roots;
    scan->is_from_system = sort == SMPI_ROOT_OF_SYSTEM;
    /* A stack's mapping may run on into that of a large block. */
    for (const struct smpi_range *root = roots->items; root < roots->items + roots->count; root++)
        if (root->sort == sort)
            smpi_edges_from_gaps(&scan->graph, root->start, root->end, reach, scan);
    scan->is_from_system = 0;
}

static void mark_systems(struct scan *scan)
{
    start_flood(scan, SYSTEMS, UNMARKED);
    reach_from_roots(scan, SMPI_ROOT_OF_SYSTEM);
    flood(scan);
}

static void mark_kept(struct scan *scan)
{
    start_flood(scan, KEPT, UNMARKED);
    reach_from_roots(scan, SMPI_ROOT_OF_PROGRAM);
    reach_from_roots(scan, SMPI_ROOT_OF_SYSTEM);
    smpi_edges_from_mpi(&scan->graph, reach, scan);
    scan->is_from_free_memory = 1;
    for (size_t index = 0; index < scan->roots.anonymous.count; index++) {
        const struct smpi_range *range = &scan->roots.anonymous.items[index];
        smpi_edges_from_gaps(&scan->graph, range->start, range->end, reach, scan);
    }
    scan->is_from_free_memory = 0;
    for (size_t node = 0; node < scan->graph.block_count; node++) {
        /* The loader's blocks are the thread-locals of libraries that were loaded later, among other things. */
        if (object_at(&scan->graph, node).tally->counted == SMPI_COUNTED_LOADERS_BLOCKS)
            reach(scan, node, 0);
        if (scan->marks[node] == SYSTEMS)
            scan->pending[scan->pending_count++] = node;
    }
    flood(scan);
}

static void flood_from(struct scan *scan, size_t node, uint32_t mark)
{
    start_flood(scan, mark, scan->marks[node]);
    scan->marks[node] = mark;
    scan->pending[scan->pending_count++] = node;
    flood(scan);
}

/* Floods from the oldest first, which finds the oldest of each cycle. A start that is no root is reached from a later
 * one, so flooding again from the starts in reverse leaves just the roots. */
static int mark_lost(struct scan *scan)
{
    size_t count = 0, starts = 0;
    for (size_t node = 0; node < scan->nodes; node++)
        count += scan->marks[node] == UNMARKED && is_programs(object_at(&scan->graph, node).tally);
    struct smpi_block *items = smpi_pages(count * sizeof *items), *spare = smpi_pages(count * sizeof *items);
    if (!items || !spare)
        return 0;
    for (size_t node = 0, index = 0; node < scan->nodes; node++)
        if (scan->marks[node] == UNMARKED && is_programs(object_at(&scan->graph, node).tally))
            items[index++] = (struct smpi_block){.key = object_at(&scan->graph, node).serial, .serial = node};
    struct smpi_block *by_age = smpi_sort(items, spare, count);
    scan->graph.finds_handles = 1;
    for (size_t index = 0; index < count; index++) {
        if (scan->marks[by_age[index].serial] == UNMARKED) {
            flood_from(scan, by_age[index].serial, CANDIDATE);
            by_age[starts++] = by_age[index];
        }
    }
    while (starts--)
        if (scan->marks[by_age[starts].serial] == CANDIDATE)
            flood_from(scan, by_age[starts].serial, FIRST_ROOT + by_age[starts].serial);
    smpi_release_pages(items, count * sizeof *items);
    smpi_release_pages(spare, count * sizeof *items);
    return 1;
}

static void record_hold(struct smpi_map *holds, struct smpi_tally *root, struct object held)
{
    struct smpi_hold hold = {.root = smpi_number_of(root), .held = smpi_number_of(held.tally)};
    struct smpi_slot *slot = smpi_map_add(holds, hold.root << 32 | hold.held);
    if (slot && !slot->pointer)
        slot->pointer = smpi_record_append(SMPI_SORT_HOLD, &hold, sizeof hold, NULL, 0);
    struct smpi_hold *recorded = slot ? slot->pointer : NULL;
    if (recorded) {
        recorded->objects += held.count;
        recorded->bytes += held.bytes;
    }
}

static void record_fates(const struct scan *scan)
{
    struct smpi_map holds = {0};
    for (size_t node = 0; node < scan->nodes; node++) {
        struct object object = object_at(&scan->graph, node);
        struct smpi_fate *fate = &object.tally->fate;
        if (scan->marks[node] == SYSTEMS) {
            fate->systems += object.count;
            fate->systems_bytes += object.bytes;
        }
        if (scan->marks[node] < FIRST_ROOT)
            continue;
        size_t root = scan->marks[node] - FIRST_ROOT;
        struct smpi_tally *roots_tally = object_at(&scan->graph, root).tally;
        if (roots_tally != object.tally) {
            record_hold(&holds, roots_tally, object);
            continue;
        }
        fate->lost += object.count;
        fate->lost_bytes += object.bytes;
        fate->streams += node < scan->graph.block_count && scan->graph.blocks[node].is_stream;
        fate->local_at_finalize += root < scan->graph.block_count && scan->graph.blocks[root].was_local_at_finalize;
    }
}

static int start_scan(struct scan *scan, int is_exit)
{
    *scan = (struct scan){0};
    smpi_find_roots(&scan->roots, is_exit);
    if (!scan->roots.readable.count || !smpi_graph_build(&scan->graph, &scan->roots))
        return 0;
    scan->nodes = scan->graph.block_count + scan->graph.handle_count;
    scan->marks = smpi_pages(scan->nodes * sizeof *scan->marks);
    scan->pending = smpi_pages(scan->nodes * sizeof *scan->pending);
    if (!scan->marks || !scan->pending)
        return 0;
    mark_systems(scan);
    return 1;
}

static void end_scan(struct scan *scan)
{
    smpi_release_pages(scan->marks, scan->nodes * sizeof *scan->marks);
    smpi_release_pages(scan->pending, scan->nodes * sizeof *scan->pending);
    smpi_graph_release(&scan->graph);
    smpi_release_roots(&scan->roots);
}

void smpi_scan_at_exit(void)
{
    struct scan scan;
    if (!smpi_may_record())
        return;
    if (start_scan(&scan, 1)) {
        mark_kept(&scan);
        if (mark_lost(&scan)) {
            record_fates(&scan);
            smpi_header->is_scanned = 1;
        }
    }
    /* The counts must stay as the scan saw them. */
    smpi_recording = 0;
    end_scan(&scan);
}

void smpi_each_live_since(uint64_t serial, void (*visit)(struct smpi_tally *, uint64_t, uint64_t, void *), void *data)
{
    struct scan scan;
    for (size_t node = 0, is_ready = start_scan(&scan, 0); is_ready && node < scan.nodes; node++) {
        struct object object = object_at(&scan.graph, node);
        if (scan.marks[node] != SYSTEMS && is_programs(object.tally) && object.serial >= serial)
            visit(object.tally, object.count, object.bytes, data);
    }
    end_scan(&scan);
}
