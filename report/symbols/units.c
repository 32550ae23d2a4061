#include "symbols/units.h"

#include "base/table.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
    MAX_NESTING = 128
};

struct range {
    uint64_t start, end;
    Dwarf_Die die;
};
typedef VECTOR(struct range) ranges;

struct scope {
    uint64_t offset;
    size_t parent; /* its index + 1, or 0 */
    Dwarf_Die die;
};

struct unit {
    Dwarf_CU *key;
    ranges functions;
    VECTOR(struct scope) scopes; /* by offset */
    UT_hash_handle hh;
};

struct units {
    ranges by_address;
    struct unit *walked;
};

static void add_ranges(ranges *list, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        /* Linkers leave discarded functions at 0 or 1. */
        if (start > 1 && start < end)
            PUSH(*list, (struct range){start, end, *die});
    }
}

static bool find_range(const ranges *list, Dwarf_Addr address, Dwarf_Die *die)
{
    size_t count = count_up_to(list->items, list->count, sizeof *list->items, address);
    if (!count || address >= list->items[count - 1].end)
        return false;
    *die = list->items[count - 1].die;
    return true;
}

struct units *units_index(Dwarf *dwarf)
{
    struct units *units = allocate(1, sizeof *units);
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL);)
        add_ranges(&units->by_address, &die);
    SORT(units->by_address, compare_leading_key);
    return units;
}

void units_free(struct units *units)
{
    if (!units)
        return;
    struct unit *unit = units->walked;
    HASH_CLEAR(hh, units->walked);
    for (struct unit *next; unit; unit = next) {
        next = unit->hh.next;
        free(unit->functions.items);
        free(unit->scopes.items);
        free(unit);
    }
    free(units->by_address.items);
    free(units);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void walk(struct unit *unit, Dwarf_Die *die, size_t parent, int depth)
{
    Dwarf_Die child;
    if (depth == MAX_NESTING || dwarf_child(die, &child))
        return;
    do {
        switch (dwarf_tag(&child)) {
        case DW_TAG_subprogram:
            add_ranges(&unit->functions, &child);
            __attribute__((fallthrough));
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            PUSH(unit->scopes, (struct scope){dwarf_dieoffset(&child), parent, child});
            walk(unit, &child, unit->scopes.count, depth + 1);
            break;
        case DW_TAG_lexical_block:
            walk(unit, &child, parent, depth + 1);
            break;
        default:
            break;
        }
    } while (!dwarf_siblingof(&child, &child));
}

static const struct unit *unit_of(struct units *units, Dwarf_Die *die)
{
    struct unit *unit;
    HASH_FIND_PTR(units->walked, &die->cu, unit);
    if (unit)
        return unit;
    unit = allocate(1, sizeof *unit);
    unit->key = die->cu;
    HASH_ADD_PTR(units->walked, key, unit);

    Dwarf_Die root;
    if (dwarf_diecu(die, &root, NULL, NULL))
        walk(unit, &root, 0, 0);
    SORT(unit->functions, compare_leading_key);
    return unit;
}

bool units_find(struct units *units, Dwarf_Addr address, Dwarf_Die *unit, Dwarf_Die *function)
{
    if (!find_range(&units->by_address, address, unit))
        return false;
    uint8_t type;
    Dwarf_Die split;
    bool is_split = !dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) &&
                    type == DW_UT_skeleton && split.cu;
    return find_range(&unit_of(units, is_split ? &split : unit)->functions, address, function);
}

bool units_parent(struct units *units, Dwarf_Die *scope, Dwarf_Die *parent)
{
    const struct unit *unit = unit_of(units, scope);
    const struct scope *scopes = unit->scopes.items;
    uint64_t offset = dwarf_dieoffset(scope);
    size_t count = count_up_to(scopes, unit->scopes.count, sizeof *scopes, offset);
    if (!count || scopes[count - 1].offset != offset || !scopes[count - 1].parent)
        return false;
    *parent = scopes[scopes[count - 1].parent - 1].die;
    return true;
}
