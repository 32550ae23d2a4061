/* A module's function symbols, sorted once: libdwfl's own look-up scans them all for each address,
 * and PyTorch has hundreds of thousands. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdint.h>

struct symbol {
    uint64_t start, size;
    const char *name; /* mangled */
    int binding;
};

struct symbols *symbols_index(Dwfl_Module *module);
void symbols_free(struct symbols *symbols);

/* NULL unless a symbol covers the address. In a stripped library the nearest symbol is usually
 * another function. */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);

/* How many static functions of the same name come before this one. */
unsigned symbols_namesakes(struct symbols *symbols, const struct symbol *symbol);
