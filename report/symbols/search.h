/* The directories in which to look for binaries that are not where they ran from. */
#pragma once

#include "symbols/module.h"

/* Takes one directory, or several with colons between. Complains of one that is not there. */
bool search_add(const char *directories);

/* A file in them that has the module's build id, and DWARF if that is asked for; NULL if there is
 * none. It may lie at any depth, under the module's name or as .build-id/xx/yyyy. */
const char *search_find(const struct module *module, bool with_dwarf);

bool elf_has_dwarf(Elf *elf);
