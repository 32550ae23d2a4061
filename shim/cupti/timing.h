/* GPUSHIM_KERNEL_TIME: when CUPTI is taken, flushed and given up. */
#pragma once

#include "hooks/call.h"

/* At load, once the settings are read. */
void timing_load(void);

/* In a new capture. Needs the global lock. */
void timing_open(void);

/* Around a hooked call, inside the library and with no lock held. */
uint64_t timing_before(const struct call *call);
void timing_after(const struct call *call, uint64_t began, CUresult result);
