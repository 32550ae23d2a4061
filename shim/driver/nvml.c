#include "driver/nvml.h"

#include "base/loader.h"
#include "driver/driver.h"

#include <dlfcn.h>

/* NVML comes with the driver. Its functions return 0 for success. */
static struct {
    int (*find_device)(const char *bus_id, void **device);
    int (*list_processes)(void *device, unsigned *count, void *processes);
    void *devices[MAX_DEVICES];
} nvml;

struct nvml_process {
    unsigned pid;
    unsigned long long bytes; /* all ones if it is not known */
    unsigned long long added_by_later_versions[4];
};

static bool load_nvml(void)
{
    static bool tried;
    if (tried)
        return nvml.list_processes;
    tried = true;
    void *library = loader_dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    int (*init)(void) = library ? loader_dlsym(library, "nvmlInit_v2") : NULL;
    if (init && !init() &&
        (nvml.find_device = loader_dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2")))
        nvml.list_processes = loader_dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v2");
    return nvml.list_processes;
}

void nvml_open_device(int ordinal)
{
    char bus_id[32];
    if (!nvml.devices[ordinal] && load_nvml() &&
        !DRIVER(cuDeviceGetPCIBusId)(bus_id, sizeof bus_id, ordinal))
        nvml.find_device(bus_id, &nvml.devices[ordinal]);
}

size_t nvml_sole_use(int ordinal)
{
    struct nvml_process process = {0};
    unsigned count = 1;
    bool sole = nvml.devices[ordinal] &&
                !nvml.list_processes(nvml.devices[ordinal], &count, &process) && count == 1;
    return sole && ~process.bytes ? process.bytes : 0;
}
