/* As much of NVML as it takes to list the processes on a device. */
#include "sim.h"

#include <stdlib.h>

enum {
    INSUFFICIENT_SIZE = 7,
};

struct process {
    unsigned pid;
    unsigned long long bytes;
};

int nvmlInit_v2(void);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, atomic_size_t **device);
int nvmlDeviceGetComputeRunningProcesses_v2(atomic_size_t *device, unsigned *count,
                                            struct process *processes);

int nvmlInit_v2(void)
{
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
    *count = 1 + (device == sim.used ? sim.neighbours : 0);
    if (*count > room)
        return INSUFFICIENT_SIZE;
    /* A real context takes memory too, so this is never 0. */
    *processes = (struct process){1, *device - (device == sim.used ? sim.neighbours_use : 0) + 1};
    return 0;
}
