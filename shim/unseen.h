#pragma once

#include <stdbool.h>

/* For a process that reaches its exit without a hooked call: whether it used CUDA all the same,
 * as by dlvsym, RTLD_DEEPBIND or dlmopen. */
bool unseen_use(void);
