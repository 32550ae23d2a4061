#include "hooks/unknown_api.h"

#include "base/bytemap.h"
#include "base/elf_image.h"
#include "base/loader.h"
#include "base/lock.h"
#include "base/state.h"
#include "cache/order.h"
#include "cache/suspend.h"
#include "record/capture_writer.h"

#include <stdio.h>

static void record_name(const char *name)
{
    static struct bytemap *recorded;
    size_t length = strnlen(name, UNKNOWN_API_NAME_SIZE);
    global_lock();
    capture_note_gap_locked(CAPTURE_GAP_BYPASSED);
    struct capture_unknown_call *record = NULL;
    if (capture_is_ours() && !bytemap_find(recorded, name, length))
        record = capture_reserve(CAPTURE_UNKNOWN_CALL, sizeof *record + length + 1, false);
    if (record) {
        memcpy(record->name, name, length);
        capture_commit(record);
        bytemap_add(&recorded, name, length, record);
    }
    global_unlock();
}

void unknown_api_note(const char *name)
{
    unsigned flags = driver_guess_flags(name);
    if (!flags || state_phase() == PHASE_DETACHED)
        return;
    if (flags & STOPS_POOL)
        suspend_for_good("the program uses %s, which gpushim does not know", name);
    order_note_work();
    if (flags & UNRECORDED)
        record_name(name);
}

struct imports {
    struct dl_phdr_info driver;
    unsigned count;
    char names[16][UNKNOWN_API_NAME_SIZE];
};

static int collect_imports(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct imports *imports = data;
    struct elf_symbols table = elf_symbols(module);
    unsigned room = sizeof imports->names / sizeof *imports->names;
    for (size_t i = 0; i < table.count; i++) {
        const char *name = table.names + table.symbols[i].st_name;
        if (table.symbols[i].st_shndx != SHN_UNDEF || !driver_is_entry_name(name) ||
            driver_row_named(name) != NO_ROW || !elf_export(&imports->driver, name))
            continue;
        /* Once the list is full, only a name that stops the pool or leaves a gap is kept. */
        if (driver_guess_flags(name) & (imports->count < room ? ~0u : STOPS_POOL | UNRECORDED))
            snprintf(imports->names[imports->count < room ? imports->count++ : room - 1],
                     UNKNOWN_API_NAME_SIZE, "%s", name);
    }
    return 0;
}

SLOW void unknown_api_check_imports(void)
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
        unknown_api_note(imports.names[i]);
    loads_checked = loads;
}
