/* What makes a call the same call in another run or another build. Site ids are made of these.
 *
 * With DWARF it is, for each function inlined there, its name, its file's last component, and the
 * call's column and line counted from the function's first. Calls that agree in all of that, as in
 * one macro, are numbered in the order of the code, and so are static functions of one name. With
 * only a symbol it is the name and the distance from it; with none, the module and the offset. */
#pragma once

#include "module.h"
#include "symbols.h"

uint64_t identity_of(struct module *module, const struct location *location,
                     const struct symbol *symbol);
