/* Most programs never link the driver: they look its entry points up. The real lookup always goes
 * first, and the answer is replaced only by the stub for the very address that it gave. */
#include "entry/stubs.h"

#include "base/loader.h"
#include "base/state.h"
#include "entry/dispatch.h"
#include "entry/quick_launch.h"
#include "entry/session.h"
#include "entry/startup.h"
#include "hooks/unknown_api.h"

#include <dlfcn.h>
#include <stdio.h>

/* In stubs.S. The exported names would not do to find the stubs: the program may define them too.
 */
extern const char stubs_table[], stubs_trampolines[];

static struct {
    atomic_uint count;
    struct {
        void *_Atomic address;
        char name[UNKNOWN_API_NAME_SIZE];
    } slots[TRAMPOLINES];
} unknown;

static void *trampoline_for(void *address, const char *name)
{
    if (!driver_guess_flags(name))
        return address;
    unsigned count = unknown.count, slot = 0;
    while (slot < count && slot < TRAMPOLINES && unknown.slots[slot].address != address)
        slot++;
    if (slot == count)
        slot = atomic_fetch_add(&unknown.count, 1);
    if (slot >= TRAMPOLINES) {
        startup_load();
        unknown_api_note(name);
        return address;
    }
    if (!unknown.slots[slot].address) {
        snprintf(unknown.slots[slot].name, UNKNOWN_API_NAME_SIZE, "%s", name);
        unknown.slots[slot].address = address;
    }
    return (void *)(stubs_trampolines + (size_t)slot * TRAMPOLINE_SIZE);
}

struct detour detour_unknown(void *first, void *second, void *caller, unsigned slot)
{
    (void)first, (void)second, (void)caller;
    void *address = unknown.slots[slot].address;
    if (!state_set_inside(true)) {
        if (session_begin())
            unknown_api_note(unknown.slots[slot].name);
        state_set_inside(false);
    }
    return (struct detour){.jump = address};
}

void *stubs_replace(void *address, enum row row, const char *name)
{
    if (row == NO_ROW)
        return trampoline_for(address, name);
    return row < HOOKED_ROWS ? stubs_for_row(row) : address;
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

#define LOOKUP_WORDS \
    const char *name, void **found, uintptr_t version, uintptr_t flags, void *status

static int get_proc_address(LOOKUP_WORDS, enum row row, const void *caller)
{
    struct frame frame = {{(uintptr_t)name, (uintptr_t)found, version, flags, (uintptr_t)status},
                          .return_address = (uintptr_t)caller};
    int result = dispatch_call(row, &frame);
    if (result || !driver_own(row) || state_set_inside(true))
        return result;
    if (found && *found && !loader_is_our_code(*found))
        *found = stubs_replace(*found, row_at(*found, name), name);
    state_set_inside(false);
    return result;
}

/* These two are C functions, so that they can replace the address after the call without dispatch.c
 * needing this file. */
#define GET_PROC_ADDRESS(function, row, exported)                                   \
    static int function(LOOKUP_WORDS)                                               \
    {                                                                               \
        return get_proc_address(name, found, version, flags, status, row,           \
                                __builtin_return_address(0));                       \
    }                                                                               \
    __attribute__((alias(#function), visibility("default"))) int export_##function( \
        LOOKUP_WORDS) __asm__(exported);
GET_PROC_ADDRESS(get_proc_address_v1, ROW_cuGetProcAddress, "cuGetProcAddress")
GET_PROC_ADDRESS(get_proc_address_v2, ROW_cuGetProcAddress_v2, "cuGetProcAddress_v2")

void *stubs_for_row(enum row row)
{
    switch (row) {
    case ROW_cuGetProcAddress:
        return (void *)get_proc_address_v1;
    case ROW_cuGetProcAddress_v2:
        return (void *)get_proc_address_v2;
    case ROW_cuLaunchKernel:
        return (void *)quick_cuLaunchKernel;
    case ROW_cuLaunchKernel_ptsz:
        return (void *)quick_cuLaunchKernel_ptsz;
    default:
        return (void *)(stubs_table + (size_t)row * STUB_SIZE);
    }
}
