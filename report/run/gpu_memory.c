#include "run/gpu_memory.h"

#include "base/amount.h"
#include "shared/kinds.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_PROCESSES = 256
};

struct nvml_process {
    unsigned pid;
    uint64_t bytes; /* all ones if NVML does not say */
    unsigned gpu_instance, compute_instance;
};

/* Its functions return 0 for success. */
struct nvml {
    int (*init)(void);
    int (*device_count)(unsigned *count);
    int (*device_by_index)(unsigned index, void **device);
    int (*list)(void *device, unsigned *count, struct nvml_process *processes);
};

struct device {
    uint64_t live; /* first, for compare_leading_key */
    struct capture_footprint footprint;
};
typedef VECTOR(struct device) devices;
typedef VECTOR(uint64_t) readings;

static bool start(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    return library && (nvml->init = dlsym(library, "nvmlInit_v2")) &&
           (nvml->device_count = dlsym(library, "nvmlDeviceGetCount_v2")) &&
           (nvml->device_by_index = dlsym(library, "nvmlDeviceGetHandleByIndex_v2")) &&
           (nvml->list = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v2")) &&
           !nvml->init();
}

/* What the process has on each GPU that lists it, least first. */
static readings ask_nvml(pid_t pid)
{
    static struct nvml nvml;
    static bool started;
    started = started || start(&nvml);
    readings list = {0};
    unsigned gpus = 0;
    if (started && nvml.device_count(&gpus))
        gpus = 0;
    for (unsigned index = 0; index < gpus; index++) {
        struct nvml_process processes[2 * MOST_PROCESSES]; /* a driver may write longer entries */
        unsigned count = MOST_PROCESSES;
        void *device;
        if (nvml.device_by_index(index, &device) || nvml.list(device, &count, processes))
            continue;
        for (unsigned i = 0; i < count; i++) {
            if (processes[i].pid == (unsigned)pid && processes[i].bytes != UINT64_MAX)
                PUSH(list, processes[i].bytes);
        }
    }
    SORT(list, compare_leading_key);
    return list;
}

static struct device *find_or_add(devices *list, int ordinal)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].footprint.device == ordinal)
            return &list->items[i];
    }
    PUSH(*list, (struct device){.footprint.device = ordinal});
    return &list->items[list->count - 1];
}

/* Least live first. */
static devices devices_of(const struct capture *capture)
{
    devices list = {0};
    for (size_t i = 0; i < capture->footprints.count; i++)
        find_or_add(&list, capture->footprints.items[i]->device)->footprint =
            *capture->footprints.items[i];
    for (size_t i = 0; i < capture->sites.count; i++) {
        const struct capture_site *site = capture->sites.items[i];
        if (site->device >= 0 && kind_is_block(site->kind) && !kind_is_host_memory(site->kind) &&
            site->kind != CAPTURE_MANAGED)
            count_add(&find_or_add(&list, site->device)->live, site->live_bytes);
    }
    SORT(list, compare_leading_key);
    return list;
}

/* NVML numbers the GPUs in its own way, so its readings are paired with the devices by size.
 * Without them, the driver's own part is taken to be as it was at the library's last reading. */
void *gpu_memory_refresh(struct capture *capture, pid_t pid)
{
    const struct capture_totals *totals = &capture->header->totals;
    devices list = devices_of(capture);
    readings now = ask_nvml(pid);
    capture->footprints.count = 0;
    for (size_t i = 0; i < list.count; i++) {
        struct capture_footprint *footprint = &list.items[i].footprint;
        struct capture_reading *last = &footprint->last;
        uint64_t spare = count_less(totals->held_bytes, totals->live_bytes) / list.count;
        uint64_t held = list.items[i].live + spare;
        if (now.count == list.count) {
            footprint->source = CAPTURE_FROM_NVML;
            *last = (struct capture_reading){now.items[i], MIN(held, now.items[i])};
        } else if (!footprint->record.size) {
            continue;
        } else if (footprint->source != CAPTURE_FROM_NOWHERE && held != last->held_bytes) {
            footprint->source = CAPTURE_FROM_ESTIMATE;
            *last =
                (struct capture_reading){held + count_less(last->bytes, last->held_bytes), held};
        }
        if (last->bytes > footprint->peak.bytes)
            footprint->peak = *last;
        PUSH(capture->footprints, footprint);
    }
    free(now.items);
    return list.items;
}
