#include "entry/deep_bind.h"

#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/state.h"
#include "cache/suspend.h"
#include "driver/driver.h"
#include "entry/startup.h"

#include <string.h>

/* The loader appends to its list, so the new modules are those from this index on. */
static THREAD_LOCAL struct expected {
    size_t first; /* 0 if none are expected */
    unsigned long long unloads;
} expected;

static deep_bind_hooks *_Atomic hook_named; /* NULL until the first such dlopen */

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

void deep_bind_expect(deep_bind_hooks *hooks)
{
    startup_load();
    hook_named = hooks;
    loader_walk(count_module, NULL);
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
        !elf_rebind(module, visit_symbol, walk))
        walk->escaped = true;
    return 0;
}

static void settle(bool redirects)
{
    struct walk walk = {redirects ? REDIRECT : FIND_IMPORT, .modules = expected};
    expected.first = 0;
    loader_walk(visit_module, &walk);
    if (walk.escaped && !state_inside() && state_phase() != PHASE_DETACHED)
        suspend_for_good("a library loaded with RTLD_DEEPBIND could not be hooked");
}

UNSANITIZED void deep_bind_check(void)
{
    if (expected.first)
        settle(false);
}

bool deep_bind_bypassed(void)
{
    struct walk walk = {.aim = FIND_BYPASS};
    if (hook_named && driver_bind())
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
