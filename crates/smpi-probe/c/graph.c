/* Finds the edges of the graph: any aligned word that points into a block, or that equals a live handle. */
#include "graph.h"
#include "handles.h"

#include <string.h>
#include <sys/mman.h>

enum { DIGIT_BITS = 11, INDEX_STEP = 16, FILTER_BITS = 1 << 16, PAGE_BYTES = 4096 };
/* Handles sit in structures. In more than this of one block, some number would match one by chance. */
enum { MOST_BYTES_WITH_HANDLES = 64 << 10 };
/* An attribute's value that is in no known block is read for this far. */
enum { UNKNOWN_OBJECT_BYTES = 64 };
/* In a larger range only the pages in memory are read, since it may be a reservation of terabytes. */
#define LARGEST_DENSE_RANGE ((size_t)16 << 30)

struct smpi_block *smpi_sort(struct smpi_block *items, struct smpi_block *spare, size_t count)
{
    static size_t starts[1 << DIGIT_BITS];
    uint64_t varying = 0;
    for (size_t index = 0; index < count; index++)
        varying |= items[index].key ^ items[0].key;
    while (varying) {
        int shift = __builtin_ctzll(varying);
        uint64_t mask = SMPI_LENGTH(starts) - 1;
        memset(starts, 0, sizeof starts);
        for (size_t index = 0; index < count; index++)
            starts[items[index].key >> shift & mask]++;
        for (size_t digit = 0, sum = 0; digit <= mask; digit++) {
            size_t with_digit = starts[digit];
            starts[digit] = sum;
            sum += with_digit;
        }
        for (size_t index = 0; index < count; index++)
            spare[starts[items[index].key >> shift & mask]++] = items[index];
        struct smpi_block *sorted = spare;
        spare = items;
        items = sorted;
        varying &= ~(mask << shift);
    }
    return items;
}

static size_t index_length(const struct smpi_graph *graph)
{
    return (graph->block_count + INDEX_STEP - 1) / INDEX_STEP;
}

static int gather_blocks(struct smpi_graph *graph)
{
    size_t bytes = graph->block_count * sizeof *graph->blocks, count = 0;
    struct smpi_block *items = smpi_pages(bytes), *spare = smpi_pages(bytes);
    graph->index = smpi_pages(index_length(graph) * sizeof *graph->index);
    if (!items || !spare || !graph->index)
        return 0;
    SMPI_EACH_SLOT(slot, &smpi_blocks) {
        items[count] = *(struct smpi_block *)slot;
        items[count++].key = smpi_disguise(slot->key);
    }
    graph->blocks = smpi_sort(items, spare, count);
    smpi_release_pages(graph->blocks == items ? spare : items, bytes);
    for (size_t index = 0; index < index_length(graph); index++)
        graph->index[index] = graph->blocks[index * INDEX_STEP].key;
    return 1;
}

static size_t filter_bit(uint64_t key)
{
    return key % FILTER_BITS;
}

static int gather_handles(struct smpi_graph *graph)
{
    size_t count = 0;
    SMPI_EACH_SLOT(slot, &smpi_holders) {
        for (struct smpi_holder *holder = slot->pointer; holder; holder = holder->older)
            graph->handle_count++;
    }
    graph->handles = smpi_pages(graph->handle_count * sizeof *graph->handles);
    graph->handle_filter = smpi_pages(FILTER_BITS / 8);
    if (!graph->handles || !graph->handle_filter)
        return 0;
    SMPI_EACH_SLOT(slot, &smpi_holders) {
        graph->handle_filter[filter_bit(slot->key) / 64] |= (uint64_t)1 << filter_bit(slot->key) % 64;
        for (struct smpi_holder *holder = slot->pointer; holder; holder = holder->older) {
            holder->node = graph->block_count + count;
            graph->handles[count++] = holder;
        }
    }
    return 1;
}

int smpi_graph_build(struct smpi_graph *graph, const struct smpi_roots *roots)
{
    *graph = (struct smpi_graph){.roots = roots, .block_count = smpi_blocks.count};
    return gather_blocks(graph) && gather_handles(graph);
}

void smpi_graph_release(struct smpi_graph *graph)
{
    smpi_release_pages(graph->blocks, graph->block_count * sizeof *graph->blocks);
    smpi_release_pages(graph->index, index_length(graph) * sizeof *graph->index);
    smpi_release_pages(graph->handles, graph->handle_count * sizeof *graph->handles);
    smpi_release_pages(graph->handle_filter, FILTER_BITS / 8);
}

/* The last block that starts at or before `address`, or else the first. There must be one. */
static inline size_t block_before(const struct smpi_graph *graph, uintptr_t address)
{
    size_t low = 0;
    for (size_t length = index_length(graph); length > 1; length -= length / 2)
        low += graph->index[low + length / 2] <= address ? length / 2 : 0;
    low *= INDEX_STEP;
    /* One wait for memory, where the search would have one for each halving. */
    for (size_t ahead = 0; ahead < INDEX_STEP; ahead += 2)
        __builtin_prefetch(graph->blocks + low + ahead);
    for (size_t length = graph->block_count - low < INDEX_STEP ? graph->block_count - low : INDEX_STEP; length > 1; length -= length / 2)
        low += graph->blocks[low + length / 2].key <= address ? length / 2 : 0;
    return low;
}

/* Returns whether `word` points into a block. */
static inline int visit_block(const struct smpi_graph *graph, uintptr_t word, smpi_edge_visitor *visit, void *data)
{
    const struct smpi_block *last = graph->blocks + graph->block_count - 1;
    if (!graph->block_count || word < graph->blocks->key || word > last->key + last->bytes)
        return 0;
    size_t node = block_before(graph, word), offset = word - graph->blocks[node].key;
    if (offset && offset >= graph->blocks[node].bytes)
        return 0;
    visit(data, node, offset);
    return 1;
}

/* Of several holders of one value, only one that was put at this very `variable` is known to be meant. */
static inline void visit_handle(const struct smpi_graph *graph, uint64_t value, uintptr_t variable, smpi_edge_visitor *visit, void *data)
{
    uint64_t key = smpi_key_of(SMPI_KIND_COMM, value);
    if (!(graph->handle_filter[filter_bit(key) / 64] >> filter_bit(key) % 64 & 1))
        return;
    const struct smpi_holder *newest = smpi_holder_of(key);
    for (const struct smpi_holder *holder = newest; holder; holder = holder->older)
        if (!newest->older || holder->latest_variable == smpi_disguise(variable))
            visit(data, holder->node, 0);
}

static void read_words(const struct smpi_graph *graph, uintptr_t start, uintptr_t end, smpi_edge_visitor *visit, void *data)
{
    for (const uintptr_t *word = (void *)((start + 7) & ~(uintptr_t)7); (uintptr_t)(word + 1) <= end; word++)
        visit_block(graph, *word, visit, data);
    if (!graph->finds_handles || !graph->handle_count)
        return;
    end = end - start > MOST_BYTES_WITH_HANDLES ? start + MOST_BYTES_WITH_HANDLES : end;
    for (uintptr_t at = (start + 3) & ~(uintptr_t)3; at + 4 <= end; at += 4) {
        uint64_t narrow = *(const uint32_t *)at, wide = at % 8 || at + 8 > end ? narrow : *(const uint64_t *)at;
        visit_handle(graph, narrow, at, visit, data);
        if (wide != narrow)
            visit_handle(graph, wide, at, visit, data);
    }
}

static void read_resident_words(const struct smpi_graph *graph, uintptr_t start, uintptr_t end, smpi_edge_visitor *visit, void *data)
{
    static unsigned char is_resident[1 << 16];
    for (uintptr_t from = start & ~(uintptr_t)(PAGE_BYTES - 1); from < end; from += sizeof is_resident * PAGE_BYTES) {
        size_t bytes = end - from < sizeof is_resident * PAGE_BYTES ? end - from : sizeof is_resident * PAGE_BYTES;
        if (mincore((void *)from, bytes, is_resident))
            continue;
        for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES)
            if (is_resident[offset / PAGE_BYTES] & 1)
                read_words(graph, from + offset, from + offset + PAGE_BYTES, visit, data);
    }
}

void smpi_edges_from_range(const struct smpi_graph *graph, uintptr_t start, uintptr_t end, smpi_edge_visitor *visit, void *data)
{
    const struct smpi_ranges *readable = &graph->roots->readable;
    size_t low = 0;
    for (size_t length = readable->count; length > 1; length -= length / 2)
        low += readable->items[low + length / 2].start <= start ? length / 2 : 0;
    for (; low < readable->count && readable->items[low].start < end; low++) {
        uintptr_t from = start > readable->items[low].start ? start : readable->items[low].start;
        uintptr_t to = end < readable->items[low].end ? end : readable->items[low].end;
        if (from < to)
            (to - from > LARGEST_DENSE_RANGE ? read_resident_words : read_words)(graph, from, to, visit, data);
    }
}

void smpi_edges_from_gaps(const struct smpi_graph *graph, uintptr_t start, uintptr_t end, smpi_edge_visitor *visit, void *data)
{
    size_t node = graph->block_count ? block_before(graph, start) : 0;
    for (; node < graph->block_count && graph->blocks[node].key < end; node++) {
        const struct smpi_block *block = &graph->blocks[node];
        smpi_edges_from_range(graph, start, block->key, visit, data);
        if (block->key + block->bytes > start)
            start = block->key + block->bytes;
    }
    smpi_edges_from_range(graph, start, end, visit, data);
}

static void edges_from_attachments(const struct smpi_graph *graph, const struct smpi_attachment *attachment, smpi_edge_visitor *visit, void *data)
{
    for (; attachment; attachment = attachment->next) {
        uintptr_t value = smpi_disguise(attachment->value);
        if (graph->finds_handles) {
            visit_handle(graph, value, 0, visit, data);
            visit_handle(graph, (uint32_t)value, 0, visit, data);
        }
        if (visit_block(graph, value, visit, data)) {
            /* What a binding keeps in an attribute is never lost itself, but the handles in it are. */
            size_t node = block_before(graph, value);
            const struct smpi_tally *tally = smpi_entry_at(graph->blocks[node].tally);
            if (graph->finds_handles && tally->counted == SMPI_COUNTED_RUNTIMES_OBJECTS)
                smpi_edges_from_node(graph, node, visit, data);
        } else if (value + UNKNOWN_OBJECT_BYTES > value) {
            smpi_edges_from_range(graph, value, value + UNKNOWN_OBJECT_BYTES, visit, data);
        }
    }
}

void smpi_edges_from_node(const struct smpi_graph *graph, size_t node, smpi_edge_visitor *visit, void *data)
{
    if (node >= graph->block_count) {
        struct smpi_slot *slot = smpi_map_find(&smpi_attachments, graph->handles[node - graph->block_count]->key);
        edges_from_attachments(graph, slot ? slot->pointer : NULL, visit, data);
        return;
    }
    const struct smpi_block *block = &graph->blocks[node];
    /* A block of a page or more may hold a guard page. */
    (block->bytes < PAGE_BYTES ? read_words : smpi_edges_from_range)(graph, block->key, block->key + block->bytes, visit, data);
}

void smpi_edges_from_mpi(const struct smpi_graph *graph, smpi_edge_visitor *visit, void *data)
{
    SMPI_EACH_SLOT(slot, &smpi_attachments) {
        if (!smpi_holder_of(slot->key))
            edges_from_attachments(graph, slot->pointer, visit, data);
    }
}
