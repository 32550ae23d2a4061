#include "strangers.h"

#include "call.h"
#include "capture.h"
#include "entry.h"
#include "image.h"
#include "loader.h"
#include "order.h"
#include "session.h"

#include <stdio.h>

enum {
    NAME_SIZE = 64,
};

static struct stranger {
    void *_Atomic address;
    char name[NAME_SIZE];
} strangers[ENTRY_STRANGERS];
static atomic_uint stranger_count;

void strangers_meet(const char *name)
{
    unsigned flags = driver_guess_flags(name);
    if (!flags || session_state == SESSION_DETACHED)
        return;
    session_load();
    if (flags & STOPS_POOL)
        order_stop_pool("the program uses %s, which gpushim does not know", name);
    order_note_work();
    if (flags & UNRECORDED)
        capture_note_gap(CAPTURE_GAP_BYPASSED);
}

void *strangers_wrap(void *address, const char *name)
{
    if (!driver_guess_flags(name))
        return address;
    unsigned count = stranger_count, slot = 0;
    while (slot < count && slot < ENTRY_STRANGERS && strangers[slot].address != address)
        slot++;
    if (slot == count)
        slot = atomic_fetch_add(&stranger_count, 1);
    if (slot >= ENTRY_STRANGERS) {
        strangers_meet(name);
        return address;
    }
    if (!strangers[slot].address) {
        snprintf(strangers[slot].name, NAME_SIZE, "%s", name);
        strangers[slot].address = address;
    }
    return (void *)(entry_strangers + (size_t)slot * ENTRY_STRANGER_SIZE);
}

struct detour detour_stranger(void *first, void *second, void *caller, unsigned slot)
{
    (void)first, (void)second, (void)caller;
    void *address = strangers[slot].address;
    if (!call_inside) {
        call_inside = true;
        if (session_begin())
            strangers_meet(strangers[slot].name);
        call_inside = false;
    }
    return (struct detour){.jump = address};
}

struct imports {
    struct dl_phdr_info driver;
    unsigned count;
    char names[16][NAME_SIZE];
};

static int collect_imports(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct imports *imports = data;
    struct image_symbols table = image_symbols(module);
    unsigned room = sizeof imports->names / sizeof *imports->names;
    for (size_t i = 0; i < table.count; i++) {
        const char *name = table.names + table.symbols[i].st_name;
        if (table.symbols[i].st_shndx != SHN_UNDEF || !driver_is_entry_name(name) ||
            driver_row_named(name) != NO_ROW || !image_export(&imports->driver, name))
            continue;
        /* Past the room, only those that could make matters worse are worth keeping. */
        if (driver_guess_flags(name) & (imports->count < room ? ~0u : STOPS_POOL | UNRECORDED))
            snprintf(imports->names[imports->count < room ? imports->count++ : room - 1], NAME_SIZE,
                     "%s", name);
    }
    return 0;
}

SLOW void strangers_check_imports(void)
{
    static atomic_ullong loads_checked;
    unsigned long long loads = loader_counts().loads;
    if (loads == loads_checked)
        return;
    struct imports imports = {0};
    if (!loader_find((uintptr_t)driver_own(ROW_cuInit), &imports.driver))
        return;
    loader_walk(collect_imports, &imports);
    for (unsigned i = 0; i < imports.count; i++)
        strangers_meet(imports.names[i]);
    loads_checked = loads;
}
