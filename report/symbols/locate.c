#include "symbols/locate.h"

#include "symbols/identity.h"
#include "symbols/names.h"
#include "symbols/roles.h"
#include "symbols/runtime_names.h"
#include "symbols/search.h"
#include "symbols/source.h"
#include "symbols/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STACK_BYTES = 512 << 10
};

static bool debuginfod_allowed;

void modules_allow_debuginfod(void)
{
    debuginfod_allowed = true;
}

static bool is_recorded_build(const struct module *module, Dwfl_Module *handle)
{
    const unsigned char *id;
    GElf_Addr address;
    int size = dwfl_module_build_id(handle, &id, &address);
    return size > 0 ? module_has_id(module, id, size) : !module->build_id_size;
}

static int find_debug_file(Dwfl_Module *handle, void **data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word crc, char **found)
{
    struct module *module = *data;
    check_memory();
    if (!module || !module->debug_file)
        return dwfl_standard_find_debuginfo(handle, data, name, base, file, link, crc, found);
    *found = copy(module->debug_file);
    module->debug_file = NULL; /* a second call is for dwz's shared file */
    return open(*found, O_RDONLY | O_CLOEXEC);
}

/* Returns NULL, or the module's problem. */
static const char *open_file(struct module *module, const char *path)
{
    static const Dwfl_Callbacks callbacks = {
        .find_elf = dwfl_build_id_find_elf,
        .find_debuginfo = find_debug_file,
        .section_address = dwfl_offline_section_address,
    };
    /* libdwfl has no other switch for it. */
    if (!debuginfod_allowed)
        unsetenv("DEBUGINFOD_URLS");

    struct stat status;
    if (stat(path, &status))
        return errno == ENOENT ? "is no longer there" : "cannot be read";
    int fd = S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return "cannot be read";
    dwfl_end(module->dwfl);
    errno = 0;
    module->dwfl = must(dwfl_begin(&callbacks));
    Dwfl_Module *handle = dwfl_report_elf(module->dwfl, module->name, path, fd, 0, true);
    dwfl_report_end(module->dwfl, NULL, NULL);
    check_memory();
    if (!handle) {
        close(fd);
        return "is not an ELF file";
    }
    Dwarf_Addr bias;
    module->elf = dwfl_module_getelf(handle, &bias);
    bool is_recorded = is_recorded_build(module, handle);
    check_memory();
    if (!is_recorded)
        return "was rebuilt after the run (its build id differs)";

    void **data;
    dwfl_module_info(handle, &data, NULL, NULL, NULL, NULL, NULL, NULL);
    *data = module;
    module->debug_file = elf_has_dwarf(module->elf) ? NULL : search_find(module, true);
    module->symbols = symbols_index(handle);
    check_memory();
    /* Skip libc's DWARF: its lines are of no use, and decompressing it would triple the tool's run
     * time. */
    Dwarf *dwarf =
        role_is_system(module->name) ? NULL : dwfl_module_getdwarf(handle, &module->dwarf_bias);
    if (dwarf) {
        dwarf_new_oom_handler(dwarf, exit_out_of_memory);
        module->units = units_index(dwarf);
    }
    check_memory();
    return NULL;
}

/* libdw reads line tables on the stack. Under a limit on address space, a stack that cannot grow
 * ends the tool without a word, so grow it while that can still be told. */
static void reserve_stack(void)
{
    static bool is_reserved;
    struct rlimit limit;
    if (is_reserved || getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur / 2 < STACK_BYTES)
        return;
    is_reserved = true;
    void *trial = mmap(NULL, STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(must(trial == MAP_FAILED ? NULL : trial), STACK_BYTES);
    *(volatile char *)alloca(STACK_BYTES) = 0;
}

static void open_module(struct module *module)
{
    if (module->opened)
        return;
    module->opened = true;
    reserve_stack();
    module->problem = open_file(module, module->file);
    const char *elsewhere = module->problem ? search_find(module, false) : NULL;
    if (elsewhere)
        module->problem = open_file(module, elsewhere);
}

static void complete_frames(struct module *module, struct location *location)
{
    for (size_t i = 0; i < location->frames.count; i++) {
        struct frame *frame = &location->frames.items[i];
        module_place(module, location->offset, frame);
        frame->short_name = frame->function ? name_shorten(frame->function) : NULL;
        role_assign(frame);
    }
}

static void describe(struct module *module, struct location *location)
{
    uint64_t call = location->offset - 1;
    errno = 0;
    const struct symbol *symbol = module->symbols ? symbols_find(module->symbols, call) : NULL;
    if (module->units)
        source_frames(module->units, call - module->dwarf_bias, symbol ? symbol->name : NULL,
                      &location->frames);
    if (!location->frames.count) {
        const char *name = symbol ? symbol->name : NULL;
        if (!name && module->symbols)
            name = runtime_name_at(module->elf, call);
        PUSH(location->frames, (struct frame){.function = name ? name_demangle(name) : NULL});
    }
    complete_frames(module, location);
    module->unnamed = module->problem;
    location->identity = identity_of(module, location, symbol);
    check_memory();
}

const struct location *module_locate(struct module *module, uint64_t offset)
{
    struct location *location;
    HASH_FIND(hh, module->locations, &offset, sizeof offset, location);
    if (location)
        return location;
    open_module(module);
    location = allocate(1, sizeof *location);
    location->offset = offset;
    describe(module, location);
    HASH_ADD(hh, module->locations, offset, sizeof offset, location);
    return location;
}

bool module_lacks(struct module *module, uint64_t offset)
{
    open_module(module);
    struct location *location = NULL;
    if (module->problem)
        HASH_FIND(hh, module->locations, &offset, sizeof offset, location);
    return module->problem && !location;
}

void module_restore(struct module *module, uint64_t offset, frames list, uint64_t identity)
{
    struct location *location = allocate(1, sizeof *location);
    *location = (struct location){.offset = offset, .frames = list, .identity = identity};
    complete_frames(module, location);
    HASH_ADD(hh, module->locations, offset, sizeof offset, location);
}
