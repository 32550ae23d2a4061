/* Use of CUDA that goes round the hooks, as by dlvsym or dlmopen. It cannot be
 * recorded, but the report must not pass over it. All of this asks the loader. */
#pragma once

#include <stdbool.h>

/* For a process that reaches its exit without a hooked call: whether it initialised CUDA. */
bool unseen_init(void);

/* Whether another namespace has a driver of its own now. */
bool unseen_bypass(void);

/* Whether closing `handle` could remove the evidence for unseen_bypass. */
bool unseen_may_unload(void *handle);
