#include "driver/nvml.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/loader.h"
#include "base/state.h"
#include "driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    MOST_PROCESSES = 256,
};

struct list {
    unsigned count;
    struct nvml_process {
        unsigned pid;
        uint64_t bytes; /* NVML_UNKNOWN if NVML does not say */
        unsigned gpu_instance, compute_instance;
    } processes[2 * MOST_PROCESSES]; /* with room for a driver that writes longer entries */
};

/* Its functions return 0 for success. */
static struct {
    _Atomic enum {
        UNTRIED,
        STARTING,
        READY,
        FAILED,
    } state;
    int (*init)(void);
    int (*device_count)(unsigned *count);
    int (*device_by_index)(unsigned index, void **device);
    int (*device_by_bus)(const char *bus_id, void **device);
    int (*list)(void *device, unsigned *count, struct nvml_process *processes);
    void *_Atomic devices[MAX_DEVICES];
} nvml;

/* True for the one caller that should go on to start it. */
static bool load(void)
{
    __typeof__(nvml.state + 0) untried = UNTRIED;
    if (!atomic_compare_exchange_strong(&nvml.state, &untried, STARTING))
        return false;
    void *library = loader_dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    bool found = library && (nvml.init = loader_dlsym(library, "nvmlInit_v2")) &&
                 (nvml.device_count = loader_dlsym(library, "nvmlDeviceGetCount_v2")) &&
                 (nvml.device_by_index = loader_dlsym(library, "nvmlDeviceGetHandleByIndex_v2")) &&
                 (nvml.device_by_bus = loader_dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2")) &&
                 (nvml.list = loader_dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v2"));
    dlerror();
    if (!found)
        nvml.state = FAILED;
    return found;
}

static void *start(void *unused)
{
    bool was_inside = state_set_inside(true);
    unsigned count;
    void *device;
    bool started = nvml.init() == 0;
    /* A device's first handle takes 6 ms. With several, we cannot tell which will be used. */
    if (started && nvml.device_count(&count) == 0 && count == 1)
        nvml.device_by_index(0, &device);
    nvml.state = started ? READY : FAILED;
    state_set_inside(was_inside);
    return unused;
}

void nvml_start_during(void (*work)(void *data), void *data)
{
    pthread_t thread;
    bool loaded = load(), started = loaded && background_create(&thread, start);
    if (loaded && !started)
        nvml.state = UNTRIED;
    work(data);
    if (!started)
        return;
    /* Left running, it could meet a fork or the exit. But it may be waiting for the loader's lock,
     * which this thread holds if a constructor called CUDA. */
    int cancel_state;
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + 200 * MILLISECOND);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
    pthread_setcancelstate(cancel_state, NULL);
}

bool nvml_open_device(int ordinal)
{
    char bus_id[32];
    void *device;
    if (load())
        start(NULL);
    if (nvml.state == STARTING)
        return false;
    if (nvml.state == READY && !nvml.devices[ordinal] &&
        !DRIVER(cuDeviceGetPCIBusId)(bus_id, sizeof bus_id, ordinal) &&
        !nvml.device_by_bus(bus_id, &device))
        nvml.devices[ordinal] = device;
    return true;
}

/* For the caller to free. NULL if NVML will not say. */
static struct list *list_processes(int ordinal)
{
    struct list *list = nvml.devices[ordinal] ? malloc(sizeof *list) : NULL;
    if (!list)
        return NULL;
    list->count = MOST_PROCESSES;
    if (nvml.list(nvml.devices[ordinal], &list->count, list->processes) == 0)
        return list;
    free(list);
    return NULL;
}

static uint64_t bytes_in(const struct list *list, unsigned pid)
{
    uint64_t bytes = NVML_UNKNOWN;
    for (unsigned i = 0, found = 0; list && i < list->count; i++) {
        if (list->processes[i].pid == pid)
            bytes = found++ ? NVML_UNKNOWN : list->processes[i].bytes;
    }
    return bytes;
}

unsigned nvml_processes(int ordinal, uint64_t *bytes)
{
    struct list *list = list_processes(ordinal);
    unsigned count = list ? list->count : 0;
    *bytes = count ? list->processes->bytes : NVML_UNKNOWN;
    free(list);
    return count;
}

uint64_t nvml_bytes_of(int ordinal, unsigned pid)
{
    struct list *list = list_processes(ordinal);
    uint64_t bytes = bytes_in(list, pid);
    free(list);
    return bytes;
}

/* Takes a little memory for a moment, in a way that waits for no kernel, and sees whose figure
 * follows. The size differs between processes, which may all be doing this at once. */
static unsigned find_by_probe(int ordinal)
{
    size_t size = (1 + (clock_now() / MICROSECOND + (unsigned)getpid()) % 8) * (2 << 20);
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal}};
    CUmemGenericAllocationHandle handle;
    struct list *before = list_processes(ordinal), *during = NULL, *after = NULL;
    if (before && before->count && !DRIVER(cuMemCreate)(&handle, size, &properties, 0)) {
        during = list_processes(ordinal);
        DRIVER(cuMemRelease)(handle);
        after = list_processes(ordinal);
    }
    unsigned pid = 0, matches = 0;
    for (unsigned i = 0; after && i < before->count; i++) {
        const struct nvml_process *one = &before->processes[i];
        if (bytes_in(during, one->pid) == one->bytes + size &&
            bytes_in(after, one->pid) == one->bytes)
            pid = one->pid, matches++;
    }
    free(before);
    free(during);
    free(after);
    return matches == 1 ? pid : 0;
}

/* The first pid namespace has a fixed inode number. */
static bool has_hosts_pids(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == 0xeffffffc;
}

unsigned nvml_own_pid(int ordinal)
{
    unsigned pid = (unsigned)getpid();
    uint64_t bytes;
    if (nvml_bytes_of(ordinal, pid) != NVML_UNKNOWN &&
        (has_hosts_pids() || nvml_processes(ordinal, &bytes) == 1))
        return pid;
    /* Under MPS the server is listed, with the memory of all its clients. */
    int uses_mps = 0;
    DRIVER(cuDeviceGetAttribute)(&uses_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, ordinal);
    pid = 0;
    for (int tries = 0; !pid && !uses_mps && tries < 3; tries++)
        pid = find_by_probe(ordinal);
    return pid;
}
