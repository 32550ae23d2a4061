/* Copies pageable memory faster than the driver, which stages it on one thread. */
#pragma once

#include "cache/context.h"
#include "cache/thread.h"
#include "copy/copy.h"

/* Makes the whole copy and waits for it. After false the driver has to make it, and will give any
 * error. `context` is current, and has the stream. The thread holds the submit lock shared, and
 * after false still does. */
bool staging_copy(const struct copy *copy, struct context *context, struct thread *thread);
