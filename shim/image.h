/* Reads the ELF structures of a loaded module. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct image_symbols {
    const Elf64_Sym *symbols;
    const char *names;
    size_t count;
};

struct image_symbols image_symbols(const struct dl_phdr_info *module);

/* Copies the GNU build id, if it fits, and returns its size or 0. */
size_t image_build_id(const struct dl_phdr_info *module, uint8_t *id, size_t room);

/* Points the module's calls of the imported function `name` at `replacement`. */
bool image_redirect(const struct dl_phdr_info *module, const char *name, void *replacement);
