#include "index.h"

#include <assert.h>
#include <stdlib.h>

enum {
    FIRST_SIZE = 256,
};

static bool grow(struct index *index)
{
    struct index larger = {.size = index->size ? 2 * index->size : FIRST_SIZE,
                           .count = index->count};
    larger.slots = calloc(larger.size, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < index->size; i++) {
        if (index->slots[i].item)
            *index_probe(&larger, index->slots[i].key) = index->slots[i];
    }
    free(index->slots);
    *index = larger;
    return true;
}

bool index_add(struct index *index, uint64_t key, void *item)
{
    assert(item && !index_find(index, key));
    if (index->count >= index->size / 4 * 3 && !grow(index))
        return false;
    *index_probe(index, key) = (struct index_slot){key, item};
    index->count++;
    return true;
}

void index_remove(struct index *index, uint64_t key)
{
    assert(index_find(index, key));
    size_t mask = index->size - 1, hole = (size_t)(index_probe(index, key) - index->slots);
    /* Closing the gap keeps every key reachable from its home, with no tombstones. */
    for (size_t at = (hole + 1) & mask; index->slots[at].item; at = (at + 1) & mask) {
        if (((at - index_home(index, index->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            index->slots[hole] = index->slots[at];
            hole = at;
        }
    }
    index->slots[hole] = (struct index_slot){0};
    index->count--;
}

void index_clear(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}
