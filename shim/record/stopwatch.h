/* The host time of allocations and frees. Reading the clock costs as much as a cache hit. So cache
 * hits are only sampled, and any other call is timed from the moment it turns out to be slow. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>

void stopwatch_open(void); /* needs the global lock */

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

/* The driver serves the call under way, for memory of that kind. */
void stopwatch_note_driver(enum capture_kind kind);

/* Since stopwatch_start. */
uint64_t stopwatch_elapsed(void);

/* A part of a free that the caller has timed, which the stopwatch leaves out. Of that, it `waited`
 * for the program's work. Needs the global lock. */
void stopwatch_note_free(uint64_t began, uint64_t ended, uint64_t waited);

/* These are for the report's advice and its line on staged copies. No lock is held. */
void stopwatch_note_cost(enum capture_cost cost, uint64_t nanoseconds);
void stopwatch_note_copy(bool upload, uint64_t bytes, uint64_t nanoseconds);
