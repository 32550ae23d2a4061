/* A call's identity: a hash that stays the same in another run or build. Site ids are made of
 * these.
 *
 * With DWARF it is, for each function inlined there, its name, its file's last component, and the
 * call's column and line counted from the function's first. Calls that agree in all of that, as in
 * one macro, are numbered in the order of the code, and so are static functions of one name. With
 * only a symbol it is the name and the distance from it; with none, the module and the offset.
 *
 * For a Python or Julia frame it is the function, the file's last component, and the line counted
 * from the function's first. Where that would count from the top of the file, or from a function
 * without a name, the line's text stands in, with its number among the lines that read the same. */
#pragma once

#include "symbols/module.h"
#include "symbols/symbols.h"

uint64_t identity_of(struct module *module, const struct location *location,
                     const struct symbol *symbol);

/* `source` is the frame's file as it ran, or NULL if it is gone or has changed. */
uint64_t identity_of_named(const struct frame *frame, const char *source);
bool identity_needs_source(const char *function, uint32_t first_line);
