/* As much of NVML as it takes to list the processes on a device. */
#include "sim.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
};

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

static bool lists_us;

int nvmlInit_v2(void);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, atomic_size_t **device);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, atomic_size_t **device);
int nvmlDeviceGetComputeRunningProcesses_v2(atomic_size_t *device, unsigned *count,
                                            struct process *processes);

int nvmlInit_v2(void)
{
    const char *starts = getenv("SIM_NVML");
    if (starts && !strcmp(starts, "slow"))
        usleep(300000);
    lists_us = !starts || strcmp(starts, "others") != 0;
    return !&sim || (starts && *starts == '0') ? DRIVER_NOT_LOADED : 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, atomic_size_t **device)
{
    *device = &sim.used[index];
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, atomic_size_t **device)
{
    *device = &sim.used[strtol(bus_id, NULL, 10)];
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(atomic_size_t *device, unsigned *count,
                                            struct process *processes)
{
    unsigned room = *count;
    *count = lists_us + (device == sim.used ? sim.neighbours : 0);
    if (*count > room)
        return INSUFFICIENT_SIZE;
    /* The numbers are the host's, as in a container. */
    size_t others = device == sim.used ? sim.neighbours_use : 0;
    for (unsigned i = 0; i < *count; i++) {
        size_t bytes = lists_us && i == *count - 1 ? *device - others : i ? 0 : others;
        processes[i] = (struct process){.pid = (1 << 23) + i, .bytes = bytes};
    }
    return 0;
}
