/* Live and held bytes over the run, in a fixed number of slots. Reading the clock would cost more
 * than a cache hit, so the time advances only in calls that read the clock anyway. Needs the global
 * lock. */
#pragma once

#include "shared/capture_format.h"

void timeline_open(void);

/* `time` is a reading of clock_now. */
void timeline_advance(uint64_t time);

/* Nanoseconds after the start. */
uint64_t timeline_now(void);

/* The present slot, for the ledger to raise with the totals. */
struct capture_slot *timeline_slot(void);
