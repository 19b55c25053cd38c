/* An open-addressed hash table on anonymous pages, so that the heap tracker can use it. */
#include "base.h"

/* A table up to this size is kept sparse, which makes its runs short and costs little. */
enum { SMALLEST_CAPACITY = 128, LARGEST_SPARSE = 1 << 15 };

/* Blocks that are neighbours get slots that are, since they are mostly made and freed together. */
static size_t home_of(const struct smpi_map *map, uint64_t key)
{
    return (((key >> 8) * 0x9e3779b97f4a7c15 >> map->shift) + (key >> 5 & 7)) & (map->capacity - 1);
}

static struct smpi_slot *probe(const struct smpi_map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->slots[index].key && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

SMPI_SELDOM static int resize(struct smpi_map *map, size_t capacity)
{
    struct smpi_map old = *map;
    void *slots = smpi_pages(capacity * sizeof *map->slots);
    if (!slots)
        return 0;
    map->slots = slots;
    map->capacity = capacity;
    map->most = capacity <= LARGEST_SPARSE ? capacity / 4 : capacity / 8 * 5;
    map->shift = __builtin_clzll(capacity - 1);
    for (size_t index = 0; index < old.capacity; index++)
        if (old.slots[index].key)
            *probe(map, old.slots[index].key) = old.slots[index];
    smpi_release_pages(old.slots, old.capacity * sizeof *old.slots);
    return 1;
}

struct smpi_slot *smpi_map_find(const struct smpi_map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct smpi_slot *slot = probe(map, key);
    return slot->key ? slot : NULL;
}

struct smpi_slot *smpi_map_add(struct smpi_map *map, uint64_t key)
{
    if (map->count >= map->most && !resize(map, map->capacity ? 2 * map->capacity : SMALLEST_CAPACITY))
        return NULL;
    struct smpi_slot *slot = probe(map, key);
    if (!slot->key) {
        *slot = (struct smpi_slot){.key = key};
        map->count++;
    }
    return slot;
}

void smpi_map_remove(struct smpi_map *map, struct smpi_slot *slot)
{
    /* Later slots of the run move up, so that no tombstones pile up in a long job. */
    size_t mask = map->capacity - 1, hole = slot - map->slots;
    for (size_t next = (hole + 1) & mask; map->slots[next].key; next = (next + 1) & mask) {
        if (((next - home_of(map, map->slots[next].key)) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].key = 0;
    map->count--;
    /* Small tables stay, or a count that swings would map and unmap pages at every swing. */
    if (map->capacity > 1 << 16 && map->count < map->capacity / 32)
        resize(map, map->capacity / 4);
}

void *smpi_store_find(const struct smpi_store *store, uint64_t key)
{
    const struct smpi_slot *slot = smpi_map_find(&store->map, key);
    return slot ? slot->pointer : NULL;
}

void *smpi_store_add(struct smpi_store *store, uint64_t key)
{
    struct smpi_slot *slot = smpi_map_add(&store->map, key);
    if (slot && !slot->pointer)
        slot->pointer = smpi_pool_take(&store->pool);
    return slot ? slot->pointer : NULL;
}

void smpi_store_remove(struct smpi_store *store, uint64_t key)
{
    struct smpi_slot *slot = smpi_map_find(&store->map, key);
    if (slot && slot->pointer)
        smpi_pool_give(&store->pool, slot->pointer);
    if (slot)
        smpi_map_remove(&store->map, slot);
}
