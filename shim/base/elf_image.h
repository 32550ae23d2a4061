/* Reads the ELF structures of a loaded module. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* The first segment of that type, or NULL. */
const Elf64_Phdr *elf_segment(const struct dl_phdr_info *module, Elf64_Word type);

struct elf_symbols {
    const Elf64_Sym *symbols;
    const char *names;
    size_t count;
};

struct elf_symbols elf_symbols(const struct dl_phdr_info *module);

/* The module's own definition of `name`, or NULL. Unlike dlsym, it needs no memory. */
void *elf_export(const struct dl_phdr_info *module, const char *name);

/* Copies the GNU build id, if it fits, and returns its size or 0. */
size_t elf_build_id(const struct dl_phdr_info *module, uint8_t *id, size_t room);

/* Points each of the module's references at what `replacement_for` gives, unless that is NULL.
 * `import` is where the reference is stored, or NULL if the module defines the name itself. */
typedef void *elf_chooser(const char *name, const void *import, void *data);
bool elf_rebind(const struct dl_phdr_info *module, elf_chooser *replacement_for, void *data);

/* Points the module's calls of the imported function `name` at `replacement`. */
bool elf_redirect(const struct dl_phdr_info *module, const char *name, void *replacement);
