/* The look-up is the one behind Julia's own crash reports. It allocates nothing from the collector
 * and reaches no safepoint, so any thread may call it, on any task's stack and during a collection.
 * It takes only the lock over the debug information, which no thread holds while it calls CUDA. */
#include "stack/lang/julia.h"

#include "base/elf_image.h"
#include "base/loader.h"
#include "base/lock.h"
#include "stack/lang/named.h"
#include "stack/unwind.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The versions whose jl_frame_t is this. */
enum {
    OLDEST_MINOR = 10,
    NEWEST_MINOR = 12,
};

struct julia_frame {
    char *function, *file;
    int line;
    void *method;
    int from_c, inlined;
};

struct search {
    int (*major)(void), (*minor)(void);
    julia_lookup *lookup;
    uintptr_t (*generated_code)(void);
};

static int examine(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (strstr(module->dlpi_name, "libjulia-internal.so")) {
        search->major = elf_export(module, "ijl_ver_major");
        search->minor = elf_export(module, "ijl_ver_minor");
    } else if (strstr(module->dlpi_name, "libjulia-codegen.so")) {
        search->lookup = elf_export(module, "jl_getFunctionInfo_impl");
    } else if (strstr(module->dlpi_name, "/libunwind.so") && !search->generated_code) {
        search->generated_code = elf_export(module, "_U_dyn_info_list_addr");
    }
    return 0;
}

julia_lookup *julia_find(void)
{
    static julia_lookup *_Atomic found; /* Julia cannot be unloaded */
    static _Atomic unsigned long long loads_searched;
    unsigned long long loads = loader_counts().loads;
    if (loads == loads_searched || found)
        return found;
    struct search search = {0};
    loader_walk(examine, &search);
    if (search.major && search.minor && search.major() == 1 && search.minor() >= OLDEST_MINOR &&
        search.minor() <= NEWEST_MINOR) {
        if (search.generated_code)
            unwind_share_generated(search.generated_code());
        found = search.lookup;
    }
    loads_searched = loads;
    return found;
}

bool julia_compiled(const struct dl_phdr_info *module)
{
    return elf_export(module, "jl_image_pointers");
}

bool julia_add_frames(julia_lookup *lookup, uintptr_t address, uint32_t slot, struct chain *chain)
{
    struct julia_frame *frames = NULL;
    int saved_errno = errno, count = lookup(&frames, address, true, false);
    unsigned before = chain->depth;
    for (struct julia_frame *frame = frames; frames && frame < frames + count; frame++) {
        if (frame->function && !frame->from_c) {
            global_lock();
            uint32_t reference =
                named_frame(CAPTURE_JULIA, frame->function, frame->file ? frame->file : "",
                            frame->line > 0 ? (uint32_t)frame->line : 0, 0);
            global_unlock();
            if (reference)
                chain_add(chain, CAPTURE_FRAME(CAPTURE_NAMED_MODULE, reference), slot);
        }
        free(frame->function);
        free(frame->file);
    }
    free(frames);
    errno = saved_errno;
    return chain->depth > before;
}
