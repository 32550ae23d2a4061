/* From an address to functions, files and lines, through DWARF. */
#pragma once

#include "symbols/frame.h"
#include "symbols/units.h"

/* Appends the frames at `address`, inlined ones first; none if DWARF does not cover it. `symbol`
 * may be NULL; it names the outermost where DWARF has no linkage name, as for static functions. */
void source_frames(struct units *units, Dwarf_Addr address, const char *symbol, frames *list);
