#include "stack/modules.h"

#include "base/bytemap.h"
#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/lock.h"
#include "record/capture_writer.h"

#include <stdlib.h>
#include <sys/auxv.h>

/* A module is known by its build id and the name that the loader has for it. A relative name
 * could mean another file each time, so without a build id its address counts too. */
struct identity {
    uintptr_t base;
    uint8_t build_id_size, build_id[63];
    char name[];
};

/* The segment of a module that holds a frame. */
struct code {
    uintptr_t start, size, base;
    unsigned number; /* 0 outside any module */
    bool is_julia;   /* or may be */
};

enum {
    MOST_RECENT = 64,
};

/* Under the global lock. */
static struct bytemap *numbers; /* by identity */
static struct {
    unsigned long long unloads; /* the loader's count, for which these hold */
    size_t added;
    struct code codes[MOST_RECENT];
} recent;

struct path_search {
    uintptr_t address;
    char *path;
};

static bool copy_path(const struct loader_mapping *mapping, void *data)
{
    struct path_search *search = data;
    if (search->address >= mapping->start && search->address < mapping->end)
        search->path = strdup(mapping->path);
    return search->address < mapping->end;
}

/* The loader has no name for the program, and the name of a library is as it was asked for,
 * perhaps from a directory that the program has since left. The kernel knows both. */
static char *mapped_path(uintptr_t address)
{
    struct path_search search = {address, NULL};
    loader_mappings(copy_path, &search);
    return search.path;
}

/* For when the kernel cannot be asked, for lack of memory, of a descriptor or of /proc. */
static const char *given_name(const struct dl_phdr_info *info)
{
    return *info->dlpi_name ? info->dlpi_name : (const char *)getauxval(AT_EXECFN);
}

static unsigned find(const struct identity *identity, size_t size)
{
    return (unsigned)(uintptr_t)bytemap_find(numbers, identity, size);
}

static unsigned add(const struct identity *identity, size_t size, const char *path)
{
    unsigned number = HASH_COUNT(numbers) + 1;
    if (number > CAPTURE_MAX_MODULES) {
        capture_note_gap_locked(CAPTURE_GAP_SITE_LIMIT);
        return 0;
    }
    size_t length = strnlen(path, CAPTURE_MAX_TEXT - 1);
    struct capture_module *record =
        capture_reserve(CAPTURE_MODULE, sizeof *record + length + 1, false);
    if (!record)
        return 0;
    if (!bytemap_add(&numbers, identity, size, (void *)(uintptr_t)number)) {
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
        return 0;
    }
    record->build_id_size = identity->build_id_size;
    memcpy(record->build_id, identity->build_id, sizeof record->build_id);
    memcpy(record->path, path, length);
    capture_commit(record);
    return number;
}

static unsigned number_of(const struct dl_phdr_info *info, uintptr_t address)
{
    size_t length = strlen(info->dlpi_name), size = sizeof(struct identity) + length;
    struct identity *identity = calloc(1, size);
    if (!identity) {
        capture_note_gap(CAPTURE_GAP_HOST_MEMORY);
        return 0;
    }
    bool absolute = *info->dlpi_name == '/';
    memcpy(identity->name, info->dlpi_name, length);
    identity->build_id_size =
        (uint8_t)elf_build_id(info, identity->build_id, sizeof identity->build_id);
    identity->base = absolute || identity->build_id_size ? 0 : info->dlpi_addr;

    global_lock();
    unsigned number = find(identity, size);
    global_unlock();
    if (!number) {
        char *path = absolute ? NULL : mapped_path(address);
        global_lock();
        number = find(identity, size);
        if (!number)
            number = add(identity, size, path ? path : given_name(info));
        global_unlock();
        free(path);
    }
    free(identity);
    return number;
}

static bool recall(uintptr_t address, unsigned long long unloads, struct code *code)
{
    bool found = false;
    global_lock();
    size_t count = recent.unloads == unloads ? recent.added : 0;
    for (size_t i = 0; i < count && i < MOST_RECENT && !found; i++) {
        found = address - recent.codes[i].start < recent.codes[i].size;
        if (found)
            *code = recent.codes[i];
    }
    global_unlock();
    return found;
}

static void remember(const struct code *code, unsigned long long unloads)
{
    global_lock();
    if (recent.unloads != unloads)
        recent.added = 0;
    recent.unloads = unloads;
    recent.codes[recent.added++ % MOST_RECENT] = *code;
    global_unlock();
}

/* False if the module could not be recorded. */
SLOW static bool ask_loader(uintptr_t address, unsigned long long unloads, struct code *code)
{
    struct dl_phdr_info info;
    if (!loader_find(address, &info)) {
        *code = (struct code){.is_julia = true};
        return true;
    }
    const Elf64_Phdr *segment = loader_segment(&info, address);
    *code = (struct code){info.dlpi_addr + segment->p_vaddr, segment->p_memsz, info.dlpi_addr,
                          number_of(&info, address), julia_find() && julia_compiled(&info)};
    if (code->number)
        remember(code, unloads);
    return code->number;
}

bool modules_resolve(const struct trace *trace, unsigned depth, julia_lookup *julia,
                     struct chain *chain)
{
    struct code code = {0};
    chain->depth = 0;
    chain->truncated = trace->truncated || trace->depth > depth;
    for (unsigned i = 0; i < trace->depth && i < depth; i++) {
        /* A call that never returns may be the last instruction of its module. */
        uintptr_t address = trace->steps[i].address, call = address - 1;
        uint32_t slot = trace->steps[i].slot;
        if (call - code.start >= code.size && !recall(call, trace->unloads, &code) &&
            !ask_loader(call, trace->unloads, &code))
            return false;
        if (!julia || !code.is_julia || !julia_add_frames(julia, call, slot, chain))
            chain_add(chain, CAPTURE_FRAME(code.number, address - code.base), slot);
    }
    return true;
}
