#include "base/intern.h"

#include "base/table.h"

struct entry {
    UT_hash_handle hh;
    char text[];
};

static struct entry *table;

char *intern(const char *text)
{
    struct entry *entry;
    size_t length = strlen(text);
    HASH_FIND(hh, table, text, length, entry);
    if (!entry) {
        entry = allocate(1, sizeof *entry + length + 1);
        memcpy(entry->text, text, length + 1);
        HASH_ADD_KEYPTR(hh, table, entry->text, length, entry);
    }
    return entry->text;
}

void intern_forget(void)
{
    struct entry *entry = table;
    HASH_CLEAR(hh, table);
    for (struct entry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
}
