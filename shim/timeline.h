/* Live and held bytes over the run, in a fixed number of slots. Reading the clock would cost more
 * than a cache hit, so time stands still between the calls that read it anyway. Needs the books. */
#pragma once

#include "shared/capture_format.h"

extern struct timeline {
    struct capture_slot *slot; /* the present one: raise it with the totals */
    uint64_t now;              /* nanoseconds after the start */
    uint64_t rise;             /* the present bit of a site's `rises` */
} timeline;

void timeline_open(void);

/* `time` is a reading of clock_now. */
void timeline_advance(uint64_t time);
