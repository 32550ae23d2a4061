#include "entry/unseen.h"

#include "base/elf_image.h"
#include "base/loader.h"
#include "base/state.h"
#include "driver/driver.h"
#include "entry/deep_bind.h"
#include "entry/session.h"
#include "record/capture_writer.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define DRIVER_NAME "libcuda.so"

static int find_driver(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    void **get_context = data;
    if (strstr(module->dlpi_name, "/" DRIVER_NAME))
        *get_context = elf_export(module, "cuCtxGetCurrent");
    return *get_context != NULL;
}

static bool driver_was_initialised(void)
{
    /* Not driver_bind: the calls may have gone unseen because it found no memory. */
    void *get_context = NULL;
    loader_walk(find_driver, &get_context);
    if (!get_context)
        return false;
    CUcontext context;
    CUresult result = ((__typeof__(&cuCtxGetCurrent))get_context)(&context);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED;
}

/* Ends at the count of modules that are in another namespace, or have been unloaded. */
static int count_unlisted(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    unsigned long long *unlisted = data;
    *unlisted = (*unlisted ? *unlisted : module->dlpi_adds) - 1;
    return 0;
}

/* The loader lists only our own namespace. A first page may begin before its segment does. */
static bool is_unlisted_driver(const struct loader_mapping *mapping, void *unused)
{
    (void)unused;
    uintptr_t second_page = mapping->start + (uintptr_t)getpagesize();
    struct dl_phdr_info module;
    return mapping->executable && second_page < mapping->end &&
           strstr(mapping->path, "/" DRIVER_NAME) && !loader_find(second_page, &module);
}

bool unseen_bypass(void *closing)
{
    Lmid_t namespace = LM_ID_BASE;
    unsigned long long unlisted = 0;
    if (!closing || (dlinfo(closing, RTLD_DI_LMID, &namespace) == 0 && namespace != LM_ID_BASE))
        loader_walk(count_unlisted, &unlisted);
    return deep_bind_bypassed() || (unlisted && loader_mappings(is_unlisted_driver, NULL));
}

/* The driver can still be asked here, and every destructor of the program itself has run. */
__attribute__((destructor)) static void look_at_exit(void)
{
    if (state_set_inside(true))
        return;
    if (capture_is_ours() && unseen_bypass(NULL))
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    if (state_phase() == PHASE_IDLE &&
        (driver_was_initialised() || capture->gaps & CAPTURE_GAP_BYPASSED || unseen_bypass(NULL)))
        session_begin_unseen();
    state_set_inside(false);
}
