#include "driver/nvml.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/state.h"
#include "driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/stat.h>

/* Its functions return 0 for success. */
static struct {
    _Atomic enum {
        UNTRIED,
        STARTING, /* or failed */
        READY,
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
    return found;
}

static void *start(void *unused)
{
    bool was_inside = state_set_inside(true);
    unsigned count;
    void *device;
    if (nvml.init() == 0) {
        /* A device's first handle takes 6 ms. With several, we cannot tell which will be used. */
        if (nvml.device_count(&count) == 0 && count == 1)
            nvml.device_by_index(0, &device);
        nvml.state = READY;
    }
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

void nvml_open_device(int ordinal)
{
    char bus_id[32];
    void *device;
    if (load())
        start(NULL);
    if (nvml.state == READY && !nvml.devices[ordinal] &&
        !DRIVER(cuDeviceGetPCIBusId)(bus_id, sizeof bus_id, ordinal) &&
        !nvml.device_by_bus(bus_id, &device))
        nvml.devices[ordinal] = device;
}

bool nvml_list(int ordinal, struct nvml_list *list)
{
    list->count = LENGTH(list->processes);
    return nvml.devices[ordinal] &&
           !nvml.list(nvml.devices[ordinal], &list->count, list->processes);
}

uint64_t nvml_bytes_of(const struct nvml_list *list, unsigned pid)
{
    uint64_t bytes = NVML_UNKNOWN;
    for (unsigned i = 0, found = 0; i < list->count; i++) {
        if (list->processes[i].pid == pid)
            bytes = found++ ? NVML_UNKNOWN : list->processes[i].bytes;
    }
    return bytes;
}

/* Takes a little memory for a moment, in a way that waits for no kernel, and sees whose figure
 * follows. The size differs between processes, which may all be doing this at once. */
static unsigned find_by_probe(int ordinal, const struct nvml_list *before)
{
    size_t size = (1 + (clock_now() / MICROSECOND + (unsigned)getpid()) % 8) * (2 << 20);
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal}};
    CUmemGenericAllocationHandle handle;
    struct nvml_list during, after;
    if (DRIVER(cuMemCreate)(&handle, size, &properties, 0))
        return 0;
    bool listed = nvml_list(ordinal, &during);
    DRIVER(cuMemRelease)(handle);
    if (!listed || !nvml_list(ordinal, &after))
        return 0;
    unsigned pid = 0, matches = 0;
    for (const struct nvml_process *p = before->processes; p < before->processes + before->count;
         p++) {
        if (nvml_bytes_of(&during, p->pid) == p->bytes + size &&
            nvml_bytes_of(&after, p->pid) == p->bytes)
            pid = p->pid, matches++;
    }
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
    int uses_mps = 0; /* then the one process listed is the server */
    DRIVER(cuDeviceGetAttribute)(&uses_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, ordinal);
    unsigned pid = 0;
    struct nvml_list list;
    for (int tries = 0; !pid && !uses_mps && tries < 3 && nvml_list(ordinal, &list); tries++) {
        if (list.count == 1)
            pid = list.processes->pid;
        else if (has_hosts_pids() && nvml_bytes_of(&list, (unsigned)getpid()) != NVML_UNKNOWN)
            pid = (unsigned)getpid();
        else if (list.count)
            pid = find_by_probe(ordinal, &list);
    }
    return pid && nvml_bytes_of(&list, pid) != NVML_UNKNOWN ? pid : 0;
}
