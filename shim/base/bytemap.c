#include "base/bytemap.h"

#include "base/hints.h"

void *bytemap_find(struct bytemap *map, const void *key, size_t length)
{
    struct bytemap *entry;
    HASH_FIND(hh, map, key, length, entry);
    return entry ? entry->value : NULL;
}

SLOW bool bytemap_add(struct bytemap **map, const void *key, size_t length, void *value)
{
    struct bytemap *entry = malloc(sizeof *entry + length);
    if (!entry)
        return false;
    entry->value = value;
    memcpy(entry->key, key, length);
    HASH_ADD_KEYPTR(hh, *map, entry->key, length, entry);
    if (HASH_ADDED(entry))
        return true;
    free(entry);
    return false;
}
