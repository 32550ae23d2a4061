#include "deep_bind.h"

#include "call.h"
#include "capture.h"
#include "entry.h"
#include "image.h"
#include "loader.h"
#include "lookup.h"
#include "order.h"
#include "session.h"

#include <string.h>

/* The loader appends to its list, so the new modules are those from this index on. */
static THREAD_LOCAL struct expected {
    size_t first; /* 0 if none are expected */
    unsigned long long unloads;
} expected;

struct walk {
    struct expected expected;
    size_t index;
    bool late, needs_hooks, failed;
};

static int count_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size, (void)data;
    expected = (struct expected){expected.first + 1, module->dlpi_subs};
    return 0;
}

UNSANITIZED void deep_bind_expect(bool deep)
{
    deep_bind_check();
    if (!deep)
        return;
    session_load();
    loader_walk(count_module, NULL);
}

static void *hook_named(const char *name)
{
    if (driver_is_entry_name(name)) {
        enum row row = driver_row_named(name);
        return row < HOOKED_ROWS ? lookup_stub(row) : NULL;
    }
    return !strcmp(name, "dlsym")     ? (void *)entry_dlsym
           : !strcmp(name, "dlopen")  ? (void *)entry_dlopen
           : !strcmp(name, "dlclose") ? (void *)lookup_dlclose
                                      : NULL;
}

static void *hook_for(const char *name, const Elf64_Sym *symbol, void *data)
{
    void *hook = symbol->st_shndx == SHN_UNDEF ? hook_named(name) : NULL;
    ((struct walk *)data)->needs_hooks |= hook != NULL;
    return hook;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct walk *walk = data;
    /* Afterwards, what was unloaded is what a failed dlopen took back. */
    size_t unloaded_since = walk->late ? 0 : (size_t)(module->dlpi_subs - walk->expected.unloads);
    if (walk->index++ + unloaded_since >= walk->expected.first &&
        !driver_is_part(module->dlpi_name))
        walk->failed |= !image_rebind(module, hook_for, walk);
    return 0;
}

/* When it is `late` their constructors have run, and may have found the driver. */
static void redirect_new_modules(bool late)
{
    struct walk walk = {expected, .late = late};
    expected.first = 0;
    loader_walk(visit_module, &walk);
    if (session_state != SESSION_DETACHED &&
        (walk.failed || (late && walk.needs_hooks && driver_bind()))) {
        order_stop_pool("a library loaded with RTLD_DEEPBIND could not be hooked");
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    }
}

UNSANITIZED void deep_bind_check(void)
{
    if (expected.first && !call_inside)
        redirect_new_modules(true);
}

/* A module's _init calls this, as a hook for gprof, if anything defines it. By then all that dlopen
 * has loaded is relocated, and none of its constructors has run. */
void __gmon_start__(void);
__attribute__((visibility("default"))) UNSANITIZED void __gmon_start__(void)
{
    if (expected.first)
        redirect_new_modules(false);
}
