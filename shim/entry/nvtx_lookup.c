/* Each module has an NVTX of its own. At its first call it asks getenv for a tool's path, opens
 * that, and looks up one function there. If there is no other tool, and only for NVTX itself, our
 * getenv answers "", which dlopen takes for the program, and our dlsym does the rest. */
#include "entry/nvtx_lookup.h"

#include "base/hints.h"
#include "base/loader.h"
#include "stack/lang/nvtx.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The start of an NVTX's state. */
struct instance {
    uint32_t state;
    size_t callbacks_size;
    uintptr_t function_table;
    size_t version_size;
    uint32_t version;
};

enum {
    STARTING = 1,
};

static THREAD_LOCAL bool invited;

UNSANITIZED static bool is_starting(const struct instance *instance,
                                    const struct dl_phdr_info *module)
{
    return instance->callbacks_size == 16 && instance->version_size == 24 &&
           instance->state == STARTING && instance->version - 2 <= 1 &&
           loader_contains(module, instance->function_table);
}

static bool has_starting_instance(uintptr_t caller)
{
    struct dl_phdr_info module;
    if (!loader_find(caller, &module))
        return false;
    for (int i = 0; i < module.dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module.dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = module.dlpi_addr + segment->p_vaddr, end = start + segment->p_filesz;
        for (uintptr_t at = (start + 7) & -8; at + sizeof(struct instance) <= end; at += 8) {
            if (is_starting((const struct instance *)at, &module))
                return true;
        }
    }
    return false;
}

/* Told of no tool, NVTX 13.5 asks the driver for one if a tool has left one of these files. */
static bool tool_is_announced(void)
{
    int error = errno;
    char own[PATH_MAX] = "";
    const char *directory = secure_getenv("XDG_RUNTIME_DIR");
    if (geteuid() == 0)
        snprintf(own, sizeof own, "/run/nvidia/nvtx/user.0/nvtx-cuda.yaml");
    else if (directory && *directory)
        snprintf(own, sizeof own, "%s/nvidia/nvtx/nvtx-cuda.yaml", directory);
    bool announced = !access("/run/nvidia/nvtx/nvtx-cuda.yaml", F_OK) || !access(own, F_OK);
    errno = error;
    return announced;
}

UNSANITIZED char *nvtx_invite(uintptr_t caller)
{
    invited = has_starting_instance(caller) && !tool_is_announced();
    static char the_program[] = "";
    return invited ? the_program : NULL;
}

UNSANITIZED void *nvtx_lookup(const char *name)
{
    if (!invited || strcmp(name, "InitializeInjectionNvtx2") != 0)
        return NULL;
    invited = false;
    return nvtx_attach;
}
