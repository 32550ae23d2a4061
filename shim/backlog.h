/* How much of a free that the driver serves is spent waiting for the GPU: the time from an event on
 * an idle stream to one for the whole context. Neither event orders anything. */
#pragma once

#include "context.h"

/* Before the free. False if it cannot be told without risk to the program. */
bool backlog_mark(struct context *context);

/* After it, if the first said true. */
bool backlog_read(struct context *context, bool freed, uint64_t *nanoseconds);
