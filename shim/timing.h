/* GPUSHIM_KERNEL_TIME: when CUPTI is taken, flushed and given up. */
#pragma once

#include "call.h"

/* At load, once the settings are read. */
void timing_load(void);

/* With the books, in a new capture. True if every hooked call has to come by the two below. */
bool timing_open(void);

/* Around a hooked call, with no lock held. The first needs call_inside set, the second clear. */
uint64_t timing_before(const struct call *call);
void timing_after(const struct call *call, uint64_t began, CUresult result);
