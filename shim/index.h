/* A map from addresses to blocks, which every free consults. It is open-addressed: with 100,000
 * blocks, following uthash's chains through cold memory took half of a free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block;

struct index_slot {
    uint64_t key;
    struct block *block; /* NULL in an empty slot */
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
    while (index->slots[at].block && index->slots[at].key != key)
        at = (at + 1) & (index->size - 1);
    return &index->slots[at];
}

static inline struct block *index_find(const struct index *index, uint64_t key)
{
    return index->size ? index_probe(index, key)->block : NULL;
}

/* The key is new. False without memory. */
bool index_add(struct index *index, uint64_t key, struct block *block);

/* The key is there. Its slot may be filled by a later one, so a walk looks at that slot again. */
void index_remove(struct index *index, uint64_t key);
