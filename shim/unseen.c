#include "unseen.h"

#include "driver.h"
#include "image.h"
#include "loader.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define DRIVER_NAME "libcuda.so"

static int find_driver(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    void **get_context = data;
    if (strstr(module->dlpi_name, "/" DRIVER_NAME))
        *get_context = image_export(module, "cuCtxGetCurrent");
    return *get_context != NULL;
}

bool unseen_init(void)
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

struct census {
    unsigned long long listed, ever_loaded;
};

static int count_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct census *census = data;
    census->listed++;
    census->ever_loaded = module->dlpi_adds;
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

bool unseen_bypass(void)
{
    struct census census = {0};
    loader_walk(count_module, &census);
    return census.ever_loaded > census.listed && loader_mappings(is_unlisted_driver, NULL);
}

bool unseen_may_unload(void *handle)
{
    Lmid_t namespace = LM_ID_BASE;
    return handle && dlinfo(handle, RTLD_DI_LMID, &namespace) == 0 && namespace != LM_ID_BASE;
}
