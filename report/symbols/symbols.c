#include "symbols/symbols.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

struct local {
    uint64_t key; /* from the name */
    const struct symbol *symbol;
};

struct symbols {
    VECTOR(struct symbol) by_address;
    VECTOR(struct local) locals; /* filled at the first need */
};

/* Of the aliases at one address, a global name sorts last, and is the one found. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    if ((a->binding == STB_LOCAL) != (b->binding == STB_LOCAL))
        return a->binding == STB_LOCAL ? -1 : 1;
    return strcmp(a->name, b->name);
}

struct symbols *symbols_index(Dwfl_Module *module)
{
    struct symbols *symbols = allocate(1, sizeof *symbols);
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym entry;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module, i, &entry, &start, NULL, NULL, NULL);
        if (name && *name && entry.st_size && entry.st_shndx != SHN_UNDEF &&
            GELF_ST_TYPE(entry.st_info) == STT_FUNC)
            PUSH(symbols->by_address,
                 (struct symbol){start, entry.st_size, name, GELF_ST_BIND(entry.st_info)});
    }
    SORT(symbols->by_address, compare_symbols);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    free(symbols->by_address.items);
    free(symbols->locals.items);
    free(symbols);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address)
{
    const struct symbol *all = symbols->by_address.items;
    size_t count = count_up_to(all, symbols->by_address.count, sizeof *all, address);
    return count && address - all[count - 1].start < all[count - 1].size ? &all[count - 1] : NULL;
}

/* Hashes 8 bytes at a time, because a large library has tens of megabytes of names. */
static uint64_t name_key(const char *name)
{
    uint64_t key = 0;
    for (size_t length = strlen(name), at = 0; at < length; at += sizeof key) {
        uint64_t word = 0;
        memcpy(&word, name + at, length - at < sizeof word ? length - at : sizeof word);
        key = hash_number(key, word);
    }
    return key;
}

unsigned symbols_namesakes(struct symbols *symbols, const struct symbol *symbol)
{
    if (symbol->binding != STB_LOCAL)
        return 0;
    if (!symbols->locals.count) {
        for (size_t i = 0; i < symbols->by_address.count; i++) {
            const struct symbol *each = &symbols->by_address.items[i];
            if (each->binding == STB_LOCAL)
                PUSH(symbols->locals, (struct local){name_key(each->name), each});
        }
        SORT(symbols->locals, compare_leading_key);
    }

    const struct local *locals = symbols->locals.items;
    uint64_t key = name_key(symbol->name);
    unsigned earlier = 0;
    for (size_t i = count_up_to(locals, symbols->locals.count, sizeof *locals, key);
         i && locals[i - 1].key == key; i--)
        earlier += locals[i - 1].symbol->start < symbol->start;
    return earlier;
}
