/* Makes each module's copy of NVTX choose this library as its tool. */
#pragma once

#include <stdint.h>

/* What getenv says when asked for a tool's path that is not set. NULL unless NVTX is asking, and
 * would not look for a tool in the driver. */
char *nvtx_invite(uintptr_t caller);

/* The answer to a dlsym, if it is that of an NVTX which getenv has just sent our way. Or NULL. */
void *nvtx_lookup(const char *name);
