/* We do not share CUPTI, and the program's own profiler comes first. The calls by which
 * a client starts are redirected in the modules that import them. Exporting those names instead
 * would make CUPTI look present in every process, even with the option off. */
#include "cupti/other_profilers.h"

#include "base/elf_image.h"
#include "base/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum claim {
    SUBSCRIBE,
    SUBSCRIBE_V2,
    REGISTER_CALLBACKS,
    CLAIMS,
};

typedef int claim_function(void *a, void *b, void *c, void *d);

static claim_function *_Atomic originals[CLAIMS];
static void (*_Atomic before_claim)(void);

#define DETOUR(function, claim)                             \
    static int function(void *a, void *b, void *c, void *d) \
    {                                                       \
        before_claim();                                     \
        return originals[claim](a, b, c, d);                \
    }
DETOUR(subscribe, SUBSCRIBE)
DETOUR(subscribe_v2, SUBSCRIBE_V2)
DETOUR(register_callbacks, REGISTER_CALLBACKS)

static const struct {
    const char *name;
    claim_function *detour;
} claims[CLAIMS] = {
    [SUBSCRIBE] = {"cuptiSubscribe", subscribe},
    [SUBSCRIBE_V2] = {"cuptiSubscribe_v2", subscribe_v2},
    [REGISTER_CALLBACKS] = {"cuptiActivityRegisterCallbacks", register_callbacks},
};

static void *note_claim(const char *name, const void *import, void *found)
{
    for (enum claim claim = 0; import && claim < CLAIMS; claim++)
        *(bool *)found |= !strcmp(name, claims[claim].name);
    return NULL;
}

/* Where the module's call would go, or NULL if there is any doubt. */
static void *target_of(void *handle, const struct dl_phdr_info *module, const char *name)
{
    void *global = loader_dlsym(RTLD_DEFAULT, name), *local = loader_dlsym(handle, name);
    void *target = local ? local : global;
    return (global && global != target) || loader_contains(module, (uintptr_t)target) ? NULL
                                                                                      : target;
}

/* dlopen waits until a module that another thread is loading has been relocated. The handle is
 * never closed, so the originals stay valid. */
static void redirect(const char *path)
{
    void *handle = loader_dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map;
    struct dl_phdr_info module;
    bool found = handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 &&
                 loader_find((uintptr_t)map->l_ld, &module);
    for (enum claim claim = 0; found && claim < CLAIMS; claim++) {
        claim_function *target = target_of(handle, &module, claims[claim].name);
        if (!originals[claim])
            originals[claim] = target;
        if (target && target == originals[claim])
            elf_redirect(&module, claims[claim].name, claims[claim].detour);
    }
    dlerror();
}

struct scan {
    size_t index;
    bool found;
    char path[PATH_MAX];
};

/* The loader appends to its list, so until it unloads a module only the new end needs a look. */
static int stop_at_profiler(struct dl_phdr_info *module, size_t size, void *data)
{
    static size_t examined;
    static unsigned long long unloads;
    (void)size;
    struct scan *scan = data;
    if (unloads != module->dlpi_subs) {
        unloads = module->dlpi_subs;
        examined = 0;
    }
    if (scan->index++ < examined)
        return 0;
    examined++;
    elf_rebind(module, note_claim, &scan->found);
    if (scan->found)
        snprintf(scan->path, sizeof scan->path, "%s", module->dlpi_name);
    return scan->found;
}

void other_profilers_watch(void (*yield)(void))
{
    before_claim = yield;
    for (;;) {
        struct scan scan = {0};
        loader_walk(stop_at_profiler, &scan);
        if (!scan.found)
            return;
        redirect(scan.path);
    }
}
