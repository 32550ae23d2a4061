#include "symbols/named.h"

#include "base/printable.h"
#include "capture/reader.h"
#include "symbols/identity.h"
#include "symbols/roles.h"

#include <inttypes.h>
#include <sys/stat.h>

static bool is_unchanged(const char *file, uint64_t run_start_ns)
{
    struct stat status;
    return *file == '/' && !stat(file, &status) && S_ISREG(status.st_mode) &&
           nanoseconds_of(status.st_mtim) <= run_start_ns;
}

/* Sets `file` only if the source has not been written since the run began. */
static struct module *module_of(struct module **table, const char *file, uint64_t run_start_ns)
{
    bool unchanged = is_unchanged(file, run_start_ns);
    char *key = compose("source %" PRIu64 " %s", unchanged ? 0 : run_start_ns, file);
    struct module *module;
    if (!modules_add(table, key, file, &module))
        return module;
    module->file = unchanged ? copy(file) : NULL;
    module->name_hash = hash_text(0, module->path);
    module->opened = true;
    return module;
}

static struct frame frame_of(const struct module *module, const struct capture_named_frame *record)
{
    bool placed = *module->path && record->line && record->line <= INT32_MAX;
    struct frame frame = {
        .function = printable(record->text),
        .short_name = printable(record->text),
        .file = placed ? copy(module->path) : NULL,
        .line = placed ? (int)record->line : 0,
        .function_line = placed && record->first_line <= INT32_MAX ? (int)record->first_line : 0,
        .is_named = true,
        .is_python = record->language == CAPTURE_PYTHON,
    };
    module_place(module, 0, &frame);
    frame.role = role_of_source(record->language, module->path);
    return frame;
}

bool named_lacks_source(const struct capture_named_frame *record, uint64_t run_start_ns)
{
    return identity_needs_source(record->text, record->line ? record->first_line : 0) &&
           !is_unchanged(capture_named_frame_file(record), run_start_ns);
}

const struct location *named_locate(struct module **table, const struct capture_named_frame *record,
                                    uint64_t run_start_ns, uint64_t saved)
{
    struct module *module = module_of(table, capture_named_frame_file(record), run_start_ns);
    uint64_t key =
        hash_number(hash_number(hash_text(0, record->text), record->line), record->first_line);
    struct location *location;
    HASH_FIND(hh, module->locations, &key, sizeof key, location);
    if (location)
        return location;
    location = allocate(1, sizeof *location);
    location->offset = key;
    PUSH(location->frames, frame_of(module, record));
    location->identity =
        saved && !module->file ? saved : identity_of_named(location->frames.items, module->file);
    HASH_ADD(hh, module->locations, offset, sizeof key, location);
    return location;
}
