#include "symbols/module.h"

#include "base/printable.h"
#include "symbols/symbols.h"
#include "symbols/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

static bool written_since(const char *path, uint64_t ns)
{
    struct stat status;
    return ns && !stat(path, &status) && nanoseconds_of(status.st_mtim) > ns;
}

bool modules_add(struct module **table, char *key, const char *file, struct module **found)
{
    HASH_FIND_STR(*table, key, *found);
    if (*found) {
        free(key);
        return false;
    }
    struct module *module = *found = allocate(1, sizeof *module);
    module->key = key;
    module->path = printable(file);
    module->name = base_name(module->path);
    HASH_ADD_KEYPTR(hh, *table, key, strlen(key), module);
    return true;
}

struct module *modules_get(struct module **table, const struct capture_module *record,
                           uint64_t run_start_ns)
{
    const char *file = record ? record->path : "";
    size_t id_size = record ? record->build_id_size : 0;
    bool suspect = !id_size && written_since(file, run_start_ns);
    char id[2 * sizeof record->build_id + 1] = "";
    for (size_t i = 0; i < id_size; i++)
        sprintf(id + 2 * i, "%02x", record->build_id[i]);

    /* Without a build id, a file that was written after two runs may have been a different build in
     * each, so the runs do not share its module. */
    char *key = suspect ? compose("suspect %" PRIu64 " %s", run_start_ns, file)
                        : compose("%s %s", id, file);
    struct module *module;
    if (!modules_add(table, key, file, &module))
        return module;
    module->file = copy(file);
    module->name_hash = hash_text(0, module->name);
    module->build_id_size = id_size;
    if (id_size)
        memcpy(module->build_id, record->build_id, id_size);
    module->opened = suspect || !*file;
    if (suspect)
        module->problem = "has no build id, and was written after the run began";
    return module;
}

static void free_module(struct module *module)
{
    struct location *location = module->locations;
    HASH_CLEAR(hh, module->locations);
    for (struct location *next; location; location = next) {
        next = location->hh.next;
        frames_free(&location->frames);
        free(location);
    }
    units_free(module->units);
    symbols_free(module->symbols);
    dwfl_end(module->dwfl);
    free(module->key);
    free(module->file);
    free(module->path);
    free(module);
}

void modules_free(struct module **table)
{
    struct module *module = *table;
    HASH_CLEAR(hh, *table);
    for (struct module *next; module; module = next) {
        next = module->hh.next;
        free_module(module);
    }
}

void module_place(const struct module *module, uint64_t offset, struct frame *frame)
{
    frame->module = module;
    frame->offset = offset;
    frame->place = frame->file ? hash_number(hash_text(0, frame->file), frame->line)
                               : hash_number(hash_text(0, module->path), offset);
}

bool module_has_id(const struct module *module, const void *id, size_t size)
{
    if (size > sizeof module->build_id)
        size = sizeof module->build_id;
    return size == module->build_id_size && !memcmp(id, module->build_id, size);
}
