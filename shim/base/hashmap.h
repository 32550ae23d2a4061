/* A map from 64-bit keys to pointers, for the tables that every allocation or launch consults. It
 * is open-addressed: in a large table, each link of uthash's chains is a cache miss. */
#pragma once

#include "base/hints.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hashmap_slot {
    uint64_t key;
    void *item; /* NULL in an empty slot */
};

struct hashmap {
    struct hashmap_slot *slots;
    size_t size, count; /* a power of two, and at most three quarters of it */
};

static inline size_t hashmap_home(const struct hashmap *map, uint64_t key)
{
    return (key ^ key >> 21) * 0x9e3779b97f4a7c15 >> 32 & (map->size - 1);
}

/* The key's slot, or the empty one where it would go. */
static inline struct hashmap_slot *hashmap_probe(const struct hashmap *map, uint64_t key)
{
    size_t at = hashmap_home(map, key);
    while (SELDOM(map->slots[at].key != key) && map->slots[at].item)
        at = (at + 1) & (map->size - 1);
    return &map->slots[at];
}

static inline void *hashmap_find(const struct hashmap *map, uint64_t key)
{
    return map->size ? hashmap_probe(map, key)->item : NULL;
}

/* The key is new. False without memory. */
bool hashmap_add(struct hashmap *map, uint64_t key, void *item);

/* The key is there. Its slot may be filled by a later one, so a walk looks at that slot again. */
void hashmap_remove(struct hashmap *map, uint64_t key);

void hashmap_clear(struct hashmap *map);
