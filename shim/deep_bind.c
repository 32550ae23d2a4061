#include "deep_bind.h"

#include "call.h"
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

static atomic_bool ever_expected;

struct walk {
    enum {
        REDIRECT,    /* only under the loader's lock: another thread may be relocating a module */
        FIND_IMPORT, /* that needs a hook */
        FIND_BYPASS, /* one that the loader has bound past ours */
    } aim;
    struct expected modules;
    size_t index;
    bool escaped;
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
    ever_expected = true;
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

static void *visit_symbol(const char *name, const void *import, void *data)
{
    struct walk *walk = data;
    void *hook = import ? hook_named(name) : NULL, *bound_to;
    if (walk->aim == REDIRECT || !hook)
        return hook;
    memcpy(&bound_to, import, sizeof bound_to);
    walk->escaped |=
        walk->aim == FIND_IMPORT || driver_contains(bound_to) || bound_to == loader_libc_dlsym();
    return NULL;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct walk *walk = data;
    /* After the dlopen, what was unloaded is what it took back when it failed. */
    size_t unloaded = walk->aim == REDIRECT ? module->dlpi_subs - walk->modules.unloads : 0;
    if (walk->index++ + unloaded >= walk->modules.first && !driver_is_part(module->dlpi_name) &&
        !image_rebind(module, visit_symbol, walk))
        walk->escaped = true;
    return 0;
}

static void settle(bool redirects)
{
    struct walk walk = {redirects ? REDIRECT : FIND_IMPORT, .modules = expected};
    expected.first = 0;
    loader_walk(visit_module, &walk);
    if (walk.escaped && !call_inside && session_state != SESSION_DETACHED)
        order_stop_pool("a library loaded with RTLD_DEEPBIND could not be hooked");
}

UNSANITIZED void deep_bind_check(void)
{
    if (expected.first)
        settle(false);
}

bool deep_bind_bypassed(void)
{
    struct walk walk = {.aim = FIND_BYPASS};
    if (ever_expected && driver_bind())
        loader_walk(visit_module, &walk);
    return walk.escaped;
}

/* A module's _init calls this, as a hook for gprof, if anything defines it. By then all that dlopen
 * has loaded is relocated, and none of its constructors has run. */
void __gmon_start__(void);
__attribute__((visibility("default"))) UNSANITIZED void __gmon_start__(void)
{
    if (expected.first)
        settle(true);
}
