/* NVML, which comes with the driver and knows how much memory each process has on a device. Any
 * thread may ask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starting NVML takes 14 ms, so a thread does it while this one runs `work`. */
void nvml_start_during(void (*work)(void *data), void *data);

/* Before a device is asked about. It starts NVML if need be. That asks the loader, so no lock may
 * be held. */
void nvml_open_device(int ordinal);

struct nvml_process {
    unsigned pid;   /* in a container it may be the host's number for the process */
    uint64_t bytes; /* NVML_UNKNOWN if NVML does not say */
    unsigned gpu_instance, compute_instance;
};

#define NVML_UNKNOWN UINT64_MAX

struct nvml_list {
    unsigned count;
    struct nvml_process processes[128];
};

/* The compute processes on a device. False if NVML will not say. */
bool nvml_list(int ordinal, struct nvml_list *list);

/* The bytes of the process with that number, or NVML_UNKNOWN. */
uint64_t nvml_bytes_of(const struct nvml_list *list, unsigned pid);

/* The number by which NVML knows this process, which has a context on the device, or 0. */
unsigned nvml_own_pid(int ordinal);
