/* The library reads a process's whole GPU memory only now and then, and last at exit. So for a
 * running process the tool takes a reading of its own. */
#pragma once

#include "capture/reader.h"

#include <sys/types.h>

/* Points the capture's footprints at current ones. Free the result after the capture. */
void *gpu_memory_refresh(struct capture *capture, pid_t pid);
