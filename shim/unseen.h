/* Use of CUDA that goes round the hooks, as by dlvsym, RTLD_DEEPBIND or dlmopen. It cannot be
 * recorded, but the report must not pass over it. All of this asks the loader. */
#pragma once

#include <stdbool.h>

/* For a process that reaches its exit without a hooked call: whether it initialised CUDA. */
bool unseen_init(void);

/* Whether a module that is loaded now has a way of its own to a driver. */
bool unseen_bypass(void);

/* Whether closing `handle` could remove the evidence for unseen_bypass. */
bool unseen_may_unload(void *handle);

void unseen_expect_deep_binding(void);

/* Whether the file is the driver, or one of the libraries that work with it from the inside. */
bool unseen_is_driver_part(const char *path);
