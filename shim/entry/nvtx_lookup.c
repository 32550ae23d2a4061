/* Each module has an NVTX of its own. At its first call it asks getenv for a tool's path, opens
 * that, and looks up one function there. If no tool is named, and only for NVTX itself, our getenv
 * answers "", which dlopen takes for the program, and our dlsym does the rest. */
#include "entry/nvtx_lookup.h"

#include "base/hints.h"
#include "base/loader.h"
#include "stack/lang/nvtx.h"

#include <string.h>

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

UNSANITIZED char *nvtx_invite(uintptr_t caller)
{
    invited = has_starting_instance(caller);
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
