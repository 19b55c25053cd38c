/* The hash table against a plain array, through growing and shrinking. */
#include "../../c/base.c"
#include "../../c/map.c"

#include <assert.h>
#include <stdlib.h>

enum { KEYS = 200000 };

static struct smpi_header header;
struct smpi_header *smpi_header = &header;

int main(void)
{
    static uint64_t values[KEYS];
    struct smpi_map map = {0};
    size_t count = 0, largest = 0;
    for (uint64_t round = 1; round < 4000000; round++) {
        size_t index = rand() % KEYS;
        struct smpi_slot *slot = smpi_map_find(&map, 16 * (index + 1));
        assert((slot ? slot->words[0] : 0) == values[index]);
        count -= slot != NULL;
        values[index] = round < 1000000 && rand() % 4 ? round : 0;
        if (values[index])
            smpi_map_add(&map, 16 * (index + 1))->words[0] = round;
        else if (slot)
            smpi_map_remove(&map, slot);
        count += values[index] != 0;
        assert(map.count == count);
        largest = map.capacity > largest ? map.capacity : largest;
    }
    assert(map.capacity < largest && !header.error);
    return 0;
}
