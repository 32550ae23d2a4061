/* Two callers get an answer of ours from getenv: NVTX and Python. So the environment, which the
 * program and its children may depend on, is never changed. */
#include "base/elf_image.h"
#include "base/hints.h"
#include "base/loader.h"
#include "entry/nvtx_lookup.h"
#include "shared/capture_format.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *(*_Atomic next_getenv)(const char *name);

/* getenv cannot do this: an allocator may call it while it starts, and dlsym may allocate. */
__attribute__((constructor)) static void find_next_getenv(void)
{
    next_getenv = loader_dlsym(RTLD_NEXT, "getenv");
}

UNSANITIZED static char *real_getenv(const char *name)
{
    char *(*next)(const char *) = next_getenv;
    return next ? next(name) : secure_getenv(name);
}

/* Puts the tool's modules first, for a starting interpreter that can parse them: 3.6 or later. */
static char *python_path(char *path, uintptr_t caller)
{
    const char *ours = real_getenv(CAPTURE_PYTHON_VARIABLE);
    struct dl_phdr_info module;
    static char *joined; /* never freed, as getenv's answers are not */
    if (!ours || !loader_find(caller, &module) || !elf_export(&module, "Py_FinalizeEx") ||
        asprintf(&joined, path && *path ? "%s:%s" : "%s", ours, path) < 0)
        return path;
    return joined;
}

UNSANITIZED __attribute__((visibility("default"))) char *getenv(const char *name)
{
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    char *value = real_getenv(name);
    if (name[0] == 'P' && !strcmp(name, "PYTHONPATH"))
        return python_path(value, caller);
    if (!value && name[0] == 'N' && !strcmp(name, "NVTX_INJECTION64_PATH"))
        return nvtx_invite(caller);
    return value;
}
