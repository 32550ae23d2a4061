#include "table.h"

void *table_find(struct table *table, const void *key, size_t length)
{
    struct table *entry;
    HASH_FIND(hh, table, key, length, entry);
    return entry ? entry->value : NULL;
}

bool table_add(struct table **table, const void *key, size_t length, void *value)
{
    struct table *entry = malloc(sizeof *entry + length);
    if (!entry)
        return false;
    entry->value = value;
    memcpy(entry->key, key, length);
    HASH_ADD_KEYPTR(hh, *table, entry->key, length, entry);
    if (HASH_ADDED(entry))
        return true;
    free(entry);
    return false;
}
