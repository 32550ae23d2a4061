#include "base/hashmap.h"

#include <assert.h>
#include <stdlib.h>

enum {
    FIRST_SIZE = 256,
};

SLOW static bool grow(struct hashmap *map)
{
    struct hashmap larger = {.size = map->size ? 2 * map->size : FIRST_SIZE, .count = map->count};
    larger.slots = calloc(larger.size, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->size; i++) {
        if (map->slots[i].item)
            *hashmap_probe(&larger, map->slots[i].key) = map->slots[i];
    }
    free(map->slots);
    *map = larger;
    return true;
}

bool hashmap_add(struct hashmap *map, uint64_t key, void *item)
{
    assert(item && !hashmap_find(map, key));
    if (map->count >= map->size / 4 * 3 && !grow(map))
        return false;
    *hashmap_probe(map, key) = (struct hashmap_slot){key, item};
    map->count++;
    return true;
}

void hashmap_remove(struct hashmap *map, uint64_t key)
{
    assert(hashmap_find(map, key));
    size_t mask = map->size - 1, hole = (size_t)(hashmap_probe(map, key) - map->slots);
    /* Closing the gap keeps every key reachable from its home, with no tombstones. */
    for (size_t at = (hole + 1) & mask; map->slots[at].item; at = (at + 1) & mask) {
        if (((at - hashmap_home(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole] = (struct hashmap_slot){0};
    map->count--;
}

void hashmap_clear(struct hashmap *map)
{
    free(map->slots);
    *map = (struct hashmap){0};
}
