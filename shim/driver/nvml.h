/* Finds out whether other processes use a device. Only a background thread asks, because
 * the first answer takes over 10 ms. */
#pragma once

#include <stddef.h>

/* The memory that the device's one compute process has on it. 0 if there are more such processes,
 * or if NVML will not say. */
size_t nvml_sole_use(int ordinal);

/* Comes first. It asks the loader, so no lock may be held. */
void nvml_open_device(int ordinal);
