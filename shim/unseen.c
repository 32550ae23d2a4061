#include "unseen.h"

#include "driver.h"
#include "loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DRIVER_FILE "/libcuda.so"

struct census {
    unsigned long long listed, ever_loaded;
    bool has_driver;
};

static int count_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct census *census = data;
    census->listed++;
    census->ever_loaded = module->dlpi_adds;
    census->has_driver |= strstr(module->dlpi_name, DRIVER_FILE) != NULL;
    return 0;
}

static bool driver_is_mapped(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t size = 0; !found && getline(&line, &size, maps) > 0;)
        found = strstr(line, DRIVER_FILE) != NULL;
    free(line);
    fclose(maps);
    return found;
}

bool unseen_use(void)
{
    struct census census = {0};
    loader_walk(count_module, &census);
    /* A driver in another namespace is not listed, and cannot be asked. */
    if (!census.has_driver)
        return census.ever_loaded > census.listed && driver_is_mapped();
    if (!driver_bind() || !DRIVER(cuCtxGetCurrent))
        return false;
    CUcontext context;
    CUresult result = DRIVER(cuCtxGetCurrent)(&context);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED;
}
