/* NVML, which comes with the driver and knows how much memory each process has on a device. Any
 * thread may ask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NVML_UNKNOWN UINT64_MAX

/* Starting NVML takes 14 ms, so a thread does it while this one runs `work`. */
void nvml_start_during(void (*work)(void *data), void *data);

/* Before a device is asked about. It starts NVML if need be, which asks the loader, so no lock may
 * be held. False if another thread is still starting it. */
bool nvml_open_device(int ordinal);

/* How many compute processes the device has; 0 if NVML will not say. `bytes` is the first one's. */
unsigned nvml_processes(int ordinal, uint64_t *bytes);

/* The number by which NVML knows this process, or 0. In a container it may be the host's. The
 * process has a context on the device. */
unsigned nvml_own_pid(int ordinal);

/* The bytes of the process with that number, or NVML_UNKNOWN. */
uint64_t nvml_bytes_of(int ordinal, unsigned pid);
