#include "model/hunt.h"

bool hunt_is_empty(const struct hunt *hunt)
{
    if (hunt->comparison.runs)
        return !hunt->comparison.compared;
    return hunt_is_on(hunt) && !hunt->guarded && !hunt->hashed;
}

/* Frees a table and its items, each after `clean_up` has run on it as `item`. */
#define FREE_TABLE(table, clean_up)                                                 \
    do {                                                                            \
        __typeof__(table) first = (table);                                          \
        HASH_CLEAR(hh, table);                                                      \
        for (__typeof__(table) item = first, next; item; free(item), item = next) { \
            next = item->hh.next;                                                   \
            clean_up;                                                               \
        }                                                                           \
    } while (0)

void hunt_free(struct hunt *hunt)
{
    for (size_t i = 0; i < hunt->logs.count; i++)
        FREE_TABLE(hunt->logs.items[i].series, free(item->digests.items));
    FREE_TABLE(hunt->call_table, free(item->stack.frames.items));
    FREE_TABLE(hunt->bug_table, (void)0);
    FREE_TABLE(hunt->unchecked_table, (void)0);
    free(hunt->bugs.items);
    free(hunt->suppressed.items);
    free(hunt->unchecked.items);
    free(hunt->logs.items);
}
