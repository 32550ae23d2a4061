/* uthash as the library uses it: out of memory is an error, not the end of the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Keys are mostly addresses, with many zero bits at the low end that a multiplication spreads. */
static inline unsigned bytemap_hash(const void *key, size_t length)
{
    const unsigned char *bytes = key;
    uint64_t hash = length, word;
    for (; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = (hash ^ word ^ word >> 21) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    for (; length; length--)
        hash = (hash ^ *bytes++) * 0x100000001b3;
    return (unsigned)hash;
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = bytemap_hash(key, length))
#include <uthash.h>
#include <utlist.h>

/* Whether the HASH_ADD just before found the memory it needed. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

/* A map from bytes, which it copies, to pointers. NULL is an empty one. */
struct bytemap {
    UT_hash_handle hh;
    void *value;
    char key[];
};

void *bytemap_find(struct bytemap *map, const void *key, size_t length);
bool bytemap_add(struct bytemap **map, const void *key, size_t length, void *value);
