/* The host time of allocations and frees. Reading the clock costs as much as a cache hit. So cache
 * hits are only sampled, and any other call is timed from the moment it turns out to be slow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* At the start of a call that may be a cache hit: times it, if it is the next sample. */
void stopwatch_sample(void);

/* The call under way is slow. */
void stopwatch_start(void);

/* At the end of an allocation or a free: adds its time. No lock is held. */
void stopwatch_stop(bool frees);

/* Last of all in every call. */
void stopwatch_discard(void);

/* That much of the call under way was spent waiting for the GPU. */
void stopwatch_note_wait(uint64_t nanoseconds);

/* A part of a free that the caller has timed, which the stopwatch leaves out. Needs the global
 * lock. */
void stopwatch_note_free(uint64_t began, uint64_t ended, bool waited);

/* The driver has taken that long over an allocation that a cache could have served. */
void stopwatch_note_miss(uint64_t nanoseconds);
