/* How much of a free that the driver serves is spent waiting for the GPU: the time from an event on
 * an idle stream to one for the whole context. Neither event orders anything. */
#pragma once

#include "cache/context.h"

/* Before the free. False if it cannot be told without risk to the program. */
bool wait_timer_start(struct context *context);

/* After it, if that returned true. */
bool wait_timer_read(struct context *context, bool freed, uint64_t *nanoseconds);
