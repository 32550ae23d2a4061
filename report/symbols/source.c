#include "symbols/source.h"

#include "base/printable.h"
#include "symbols/names.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* Damaged DWARF can refer in circles. */
enum {
    MAX_HOPS = 32
};

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static int number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? 0 : (int)value;
}

/* Moves to the scope around the entry's declaration. */
static bool move_outward(struct units *units, Dwarf_Die *die)
{
    Dwarf_Attribute link;
    for (int hops = 0; hops < MAX_HOPS; hops++) {
        if (!dwarf_attr(die, DW_AT_abstract_origin, &link) &&
            !dwarf_attr(die, DW_AT_specification, &link))
            return units_parent(units, die, die);
        if (!dwarf_formref_die(&link, die))
            break;
    }
    return false;
}

static const char *scope_name(Dwarf_Die *die)
{
    const char *name = text_of(die, DW_AT_name);
    if (name && !starts_with(name, "<lambda"))
        return name;
    return dwarf_tag(die) == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda}";
}

static char *function_name(struct units *units, Dwarf_Die die, const char *symbol)
{
    const char *linkage = text_of(&die, DW_AT_linkage_name);
    if (!linkage)
        linkage = text_of(&die, DW_AT_MIPS_linkage_name);
    if (linkage && starts_with(linkage, "_Z"))
        return name_demangle(linkage);
    if (symbol && (starts_with(symbol, "_Z") || !text_of(&die, DW_AT_name)))
        return name_demangle(symbol);

    char *name = copy(scope_name(&die));
    for (int hops = 0; hops < MAX_HOPS && move_outward(units, &die); hops++) {
        char *inner = name;
        name = compose("%s::%s", scope_name(&die), inner);
        free(inner);
    }
    return printable_take(name);
}

/* GCC gives a lambda's body no line of its own, but its closure type has one. */
static int first_line(struct units *units, Dwarf_Die die)
{
    int line = number_of(&die, DW_AT_decl_line);
    for (int hops = 0; !line && hops < MAX_HOPS && move_outward(units, &die); hops++)
        line = number_of(&die, DW_AT_decl_line);
    return line;
}

/* Folds "dir/.." and "." away, in place. */
static void tidy_path(char *path)
{
    char *start = path + (*path == '/'), *end = start, *floor = start;
    for (const char *part = start; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        bool here = length == 1 && *part == '.', up = length == 2 && starts_with(part, "..");
        if (up && end > floor) {
            char *slash = memrchr(floor, '/', end - floor);
            end = slash ? slash : floor;
        } else if (length && !here) {
            if (end > start)
                *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
            floor = up ? end : floor;
        }
        part += length;
    }
    *end = '\0';
}

static void set_position(struct frame *frame, Dwarf_Die *unit, const char *file, int line,
                         int column)
{
    if (!file || line <= 0)
        return;
    const char *directory = text_of(unit, DW_AT_comp_dir);
    /* libdw has already put a relative directory, as -fdebug-prefix-map leaves, before the name. */
    bool join = *file != '/' && directory && (*directory == '/' || !starts_with(file, directory));
    char *path = join ? compose("%s/%s", directory, file) : copy(file);
    tidy_path(path);
    frame->file = printable_take(path);
    frame->line = line;
    frame->column = column;
}

static void set_call_position(struct frame *caller, Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL))
        return;
    set_position(caller, unit,
                 dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL),
                 number_of(inlined, DW_AT_call_line), number_of(inlined, DW_AT_call_column));
}

static void set_own_position(struct frame *frame, Dwarf_Die *unit, Dwarf_Addr address)
{
    int line, column;
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    if (row && !dwarf_lineno(row, &line) && !dwarf_linecol(row, &column))
        set_position(frame, unit, dwarf_linesrc(row, NULL, NULL), line, column);
}

/* Moves to the block or inlined call, directly inside, that holds the address. */
static bool move_inward(Dwarf_Die *die, Dwarf_Addr address)
{
    for (int end = dwarf_child(die, die); !end; end = dwarf_siblingof(die, die)) {
        if (dwarf_tag(die) != DW_TAG_subprogram && dwarf_haspc(die, address) > 0)
            return true;
    }
    return false;
}

void source_frames(struct units *units, Dwarf_Addr address, const char *symbol, frames *list)
{
    Dwarf_Die unit, die;
    if (!units_find(units, address, &unit, &die))
        return;
    VECTOR(Dwarf_Die) chain = {0};
    PUSH(chain, die);
    while (move_inward(&die, address)) {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            PUSH(chain, die);
    }

    for (size_t i = chain.count; i--;) {
        struct frame frame = {
            .function = function_name(units, chain.items[i], i ? NULL : symbol),
            .function_line = first_line(units, chain.items[i]),
            .inlined = i > 0,
        };
        if (i + 1 == chain.count)
            set_own_position(&frame, &unit, address);
        else
            set_call_position(&frame, &unit, &chain.items[i + 1]);
        PUSH(*list, frame);
    }
    free(chain.items);
}
