/* Use of CUDA that goes round the hooks, as by dlvsym, dlmopen or RTLD_DEEPBIND. It cannot be
 * recorded, but the report must not pass over it. All of this asks the loader. */
#pragma once

#include <stdbool.h>

/* Whether a module has a way of its own to a driver: at exit, or before `closing` may remove it. */
bool unseen_bypass(void *closing);
