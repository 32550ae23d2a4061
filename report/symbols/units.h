/* An index of DWARF compilation units and the functions in them. libdw's own look-ups need
 * .debug_aranges, which clang omits, miss lambdas, and walk the whole unit for each address. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

struct units *units_index(Dwarf *dwarf);
void units_free(struct units *units);

/* The unit that holds the address's line table, and the out-of-line function around it. */
bool units_find(struct units *units, Dwarf_Addr address, Dwarf_Die *unit, Dwarf_Die *function);

/* The namespace, class or function in which one of those is declared. */
bool units_parent(struct units *units, Dwarf_Die *scope, Dwarf_Die *parent);
