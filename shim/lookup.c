/* Most programs never link the driver: they look its entry points up. The real lookup always goes
 * first, and the answer is replaced only by the stub for the very address that it gave. */
#include "lookup.h"

#include "capture.h"
#include "deep_bind.h"
#include "entry.h"
#include "handlers.h"
#include "loader.h"
#include "nvtx_lookup.h"
#include "session.h"
#include "sites.h"
#include "strangers.h"
#include "unseen.h"

#include <dlfcn.h>

void *lookup_stub(enum row row)
{
    if (row == ROW_cuLaunchKernel)
        return (void *)quick_cuLaunchKernel;
    if (row == ROW_cuLaunchKernel_ptsz)
        return (void *)quick_cuLaunchKernel_ptsz;
    return (void *)(entry_hooks + (size_t)row * ENTRY_HOOK_SIZE);
}

static bool is_stub(const void *address)
{
    return (uintptr_t)address - (uintptr_t)entry_hooks < (size_t)HOOKED_ROWS * ENTRY_HOOK_SIZE ||
           address == lookup_stub(ROW_cuLaunchKernel) ||
           address == lookup_stub(ROW_cuLaunchKernel_ptsz);
}

static void *replacement(void *address, enum row row, const char *name)
{
    if (row == NO_ROW)
        return strangers_wrap(address, name);
    return row < HOOKED_ROWS ? lookup_stub(row) : address;
}

/* A libcuda.so.1 that only forwards passes on the addresses of the library behind it. */
static enum row row_at(const void *address, const char *name)
{
    enum row row = driver_row_at(address, name);
    Dl_info info;
    if (row != NO_ROW || driver_contains(address) || !dladdr(address, &info) ||
        info.dli_saddr != address || !driver_is_entry_name(info.dli_sname))
        return row;
    row = driver_row_named(info.dli_sname);
    return row != NO_ROW && driver_own(row) ? row : NO_ROW;
}

CUresult on_get_proc_address(const struct call *call)
{
    const char *name = call_pointer(call, 0);
    void **found = call_pointer(call, 1);
    CUresult result = call_forward(call);
    if (!result && found && *found && !is_stub(*found))
        *found = replacement(*found, row_at(*found, name), name);
    return result;
}

static void *find_from(const char *name, const void *caller)
{
    Dl_info info;
    void *module = dladdr(caller, &info) && info.dli_fname
                       ? loader_dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    void *address = module ? loader_dlsym(module, name) : NULL;
    if (module)
        loader_dlclose(module);
    return is_stub(address) ? NULL : address;
}

void *lookup_stand_in(const char *name, uintptr_t caller)
{
    void *address = loader_dlsym(RTLD_NEXT, name);
    if (!address)
        address = find_from(name, (const void *)caller);
    dlerror();
    return address;
}

/* Our export must not make an entry point look present. The last lookup leaves dlerror set. */
static void *behind_our_export(const char *name, void *caller)
{
    void *address = caller ? find_from(name, caller) : NULL;
    return address && !loader_dlsym(RTLD_NEXT, name) ? find_from(name, caller)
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
            return (struct detour){.result = strangers_wrap(own, name)};
        if (own)
            strangers_meet(name);
        return onward;
    }
    if (handle == RTLD_DEFAULT) {
        if (!is_stub(loader_dlsym(RTLD_DEFAULT, name)))
            return onward;
        /* A caller loaded with RTLD_DEEPBIND would find the driver's first. */
        return (struct detour){.result = own ? lookup_stub(row) : behind_our_export(name, caller)};
    }
    if (loader_comes_before_us((uintptr_t)caller))
        return own ? onward : (struct detour){.result = behind_our_export(name, NULL)};
    /* From a library behind us, RTLD_NEXT would go round the hooks. Only one that hooks the name
     * itself, and so is called through us, may do that. */
    return own && driver_next[row] == own ? (struct detour){.result = lookup_stub(row)} : onward;
}

static struct detour lookup_entry(void *handle, const char *name, void *caller)
{
    enum row row = driver_row_named(name);
    void *driver = driver_meant_by(handle);
    if (driver) {
        void *address = loader_dlsym(driver, name);
        return (struct detour){.result = address ? replacement(address, row, name) : NULL};
    }
    if (row == NO_ROW ? !driver_guess_flags(name) : row >= HOOKED_ROWS)
        return (struct detour){.jump = loader_next_dlsym()};
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT)
        return lookup_in_scope(handle, name, row, caller);

    bool bound = driver_bind();
    void *address = loader_dlsym(handle, name);
    if (is_stub(address) && !(bound && driver_own(row)))
        return (struct detour){.result = behind_our_export(name, NULL)};
    if (bound && address &&
        (driver_contains(address) || (row != NO_ROW && address == driver_own(row))))
        return (struct detour){.result = replacement(address, row, name)};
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

UNSANITIZED struct detour detour_dlopen(void *path, void *flags, void *caller)
{
    (void)caller;
    deep_bind_expect(path && (uintptr_t)flags & RTLD_DEEPBIND && !call_inside);
    return (struct detour){.jump = loader_next_dlopen()};
}

/* Inside a hook this is the driver's own call, or that of an exit from a signal handler, whose
 * thread may hold the books. Neither unloads code that is on a recorded stack and runs again. */
int lookup_dlclose(void *handle)
{
    if (session_state == SESSION_DETACHED || call_inside)
        return loader_dlclose(handle);
    call_inside = true;
    if (unseen_bypass(handle))
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    sites_unload_begin();
    call_inside = false;

    int result = loader_dlclose(handle);

    call_inside = true;
    sites_unload_end();
    call_inside = false;
    return result;
}
__attribute__((alias("lookup_dlclose"), visibility("default"))) int dlclose(void *handle);
