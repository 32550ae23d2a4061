#include "format/numbering.h"

bool numbering_add(json_t *table, const char *key, uint64_t *number)
{
    const json_t *known = json_object_get(table, key);
    *number = known ? (uint64_t)json_integer_value(known) : json_object_size(table);
    if (!known)
        put_number(table, key, *number);
    return !known;
}
