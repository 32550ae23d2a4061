/* dlsym, dlopen and dlclose. The first two begin in lookup.S, which asks this file what to do. */
#include "base/hints.h"
#include "base/loader.h"
#include "base/state.h"
#include "entry/deep_bind.h"
#include "entry/nvtx_lookup.h"
#include "entry/pytorch.h"
#include "entry/startup.h"
#include "entry/stubs.h"
#include "entry/unseen.h"
#include "hooks/unknown_api.h"
#include "record/capture_writer.h"
#include "stack/stacks.h"

#include <dlfcn.h>

extern const char lookup_dlsym[], lookup_dlopen[];
__attribute__((used)) struct detour detour_dlsym(void *handle, const char *name, void *caller);
__attribute__((used)) struct detour detour_dlopen(void *path, void *flags, void *caller);

/* Our export must not make an entry point look present. The last lookup leaves dlerror set. */
static void *behind_our_export(const char *name, void *caller)
{
    void *address = caller ? loader_dlsym_from(caller, name) : NULL;
    return address && !loader_dlsym(RTLD_NEXT, name) ? loader_dlsym_from(caller, name)
                                                     : loader_dlsym(RTLD_NEXT, name);
}

/* What these two handles find depends on the caller, so the real dlsym has to be jumped to, unless
 * it is clear what it would say. */
static struct detour lookup_in_scope(void *handle, const char *name, enum row row, void *caller)
{
    struct detour onward = {.jump = loader_next_dlsym()};
    void *own = driver_bind() ? driver_export(name) : NULL;
    if (row == NO_ROW) {
        if (own && loader_dlsym(handle, name) == own)
            return (struct detour){.result = stubs_replace(own, row, name)};
        if (own) {
            startup_load();
            unknown_api_note(name);
        }
        return onward;
    }
    if (handle == RTLD_DEFAULT) {
        if (!loader_is_our_code(loader_dlsym(RTLD_DEFAULT, name)))
            return onward;
        /* A caller loaded with RTLD_DEEPBIND would find the driver's first. */
        return (struct detour){.result =
                                   own ? stubs_for_row(row) : behind_our_export(name, caller)};
    }
    if (loader_comes_before_us((uintptr_t)caller))
        return own ? onward : (struct detour){.result = behind_our_export(name, NULL)};
    /* From a library behind us, RTLD_NEXT would go round the hooks. Only one that hooks the name
     * itself, and so is called through us, may do that. */
    return own && driver_next[row] == own ? (struct detour){.result = stubs_for_row(row)} : onward;
}

static struct detour lookup_entry(void *handle, const char *name, void *caller)
{
    enum row row = driver_row_named(name);
    void *driver = driver_meant_by(handle);
    if (driver) {
        void *address = loader_dlsym(driver, name);
        return (struct detour){.result = address ? stubs_replace(address, row, name) : NULL};
    }
    if (row == NO_ROW ? !driver_guess_flags(name) : row >= HOOKED_ROWS)
        return (struct detour){.jump = loader_next_dlsym()};
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT)
        return lookup_in_scope(handle, name, row, caller);

    bool bound = driver_bind();
    void *address = loader_dlsym(handle, name);
    if (loader_is_our_code(address) && !(bound && driver_own(row)))
        return (struct detour){.result = behind_our_export(name, NULL)};
    if (bound && address &&
        (driver_contains(address) || (row != NO_ROW && address == driver_own(row))))
        return (struct detour){.result = stubs_replace(address, row, name)};
    return (struct detour){.jump = loader_next_dlsym()};
}

UNSANITIZED struct detour detour_dlsym(void *handle, const char *name, void *caller)
{
    deep_bind_check();
    if (name && name[0] == 'c' && name[1] == 'u' && driver_is_entry_name(name))
        return lookup_entry(handle, name, caller);
    void *tool = name ? nvtx_lookup(name) : NULL;
    if (tool)
        return (struct detour){.result = tool};
    return (struct detour){.jump = loader_next_dlsym()};
}

/* Inside a hook this is the driver's own call, or that of an exit from a signal handler, whose
 * thread may hold the global lock. Neither unloads code that is on a recorded stack and runs again.
 */
static int lookup_dlclose(void *handle)
{
    if (state_phase() == PHASE_DETACHED || state_inside())
        return loader_dlclose(handle);
    state_set_inside(true);
    if (unseen_bypass(handle))
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    stacks_unload_begin();
    state_set_inside(false);

    int result = loader_dlclose(handle);

    state_set_inside(true);
    stacks_unload_end();
    pytorch_after_dlclose();
    state_set_inside(false);
    return result;
}
__attribute__((alias("lookup_dlclose"), visibility("default"))) int dlclose(void *handle);

static void *hook_named(const char *name)
{
    if (driver_is_entry_name(name)) {
        enum row row = driver_row_named(name);
        return row < HOOKED_ROWS ? stubs_for_row(row) : NULL;
    }
    return !strcmp(name, "dlsym")     ? (void *)lookup_dlsym
           : !strcmp(name, "dlopen")  ? (void *)lookup_dlopen
           : !strcmp(name, "dlclose") ? (void *)lookup_dlclose
                                      : NULL;
}

UNSANITIZED struct detour detour_dlopen(void *path, void *flags, void *caller)
{
    (void)caller;
    deep_bind_check();
    if (path && (uintptr_t)flags & RTLD_DEEPBIND && !state_inside())
        deep_bind_expect(hook_named);
    return (struct detour){.jump = loader_next_dlopen()};
}
