/* A map from 64-bit keys to pointers, for the tables that every allocation or launch consults. It
 * is open-addressed: in a large table, each link of uthash's chains is a cache miss. */
#pragma once

#include "hints.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct index_slot {
    uint64_t key;
    void *item; /* NULL in an empty slot */
};

struct index {
    struct index_slot *slots;
    size_t size, count; /* a power of two, and at most three quarters of it */
};

static inline size_t index_home(const struct index *index, uint64_t key)
{
    return (key ^ key >> 21) * 0x9e3779b97f4a7c15 >> 32 & (index->size - 1);
}

/* The key's slot, or the empty one where it would go. */
static inline struct index_slot *index_probe(const struct index *index, uint64_t key)
{
    size_t at = index_home(index, key);
    while (SELDOM(index->slots[at].key != key) && index->slots[at].item)
        at = (at + 1) & (index->size - 1);
    return &index->slots[at];
}

static inline void *index_find(const struct index *index, uint64_t key)
{
    return index->size ? index_probe(index, key)->item : NULL;
}

/* The key is new. False without memory. */
bool index_add(struct index *index, uint64_t key, void *item);

/* The key is there. Its slot may be filled by a later one, so a walk looks at that slot again. */
void index_remove(struct index *index, uint64_t key);

void index_clear(struct index *index);
