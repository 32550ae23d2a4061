/* The host time of allocations and frees. Reading the clock costs as much as a cache hit, so a call
 * is timed only once it turns out to be more than bookkeeping, or when it is its turn to stand for
 * the ones that were not. */
#pragma once

#include "gate.h"

extern THREAD_LOCAL struct stopwatch {
    uint64_t began; /* 0 while it is not running */
    uint64_t waited;
    int until_sample, period;
    bool is_sample;
} stopwatch;

void stopwatch_sample(void);

/* At the start of a call that may be bookkeeping alone. */
static inline void stopwatch_consider(void)
{
    if (SELDOM(--stopwatch.until_sample < 0))
        stopwatch_sample();
}

/* The call under way is more than that. */
void stopwatch_start(void);

/* Call it if `began` is set, without the books. The end of the call resets that. */
void stopwatch_stop(bool frees);

/* A part of a free that the caller has timed, which the stopwatch leaves out. Needs the books. */
void stopwatch_note_free(uint64_t began, uint64_t ended, bool waited);

/* The driver has taken that long over an allocation that a cache could have served. */
void stopwatch_note_miss(uint64_t nanoseconds);
