/* Zeroes a block while it is being allocated, when a kernel may be waiting for the host. No lock is
 * held. */
#pragma once

#include "context.h"

/* The block is of the current context and under a page. All later work there finds it zero. */
void zeroing_fill(struct context *context, uint64_t address, size_t size);

/* Call it before anything outside that context can reach its memory, and before it ends. */
void zeroing_finish(void);
