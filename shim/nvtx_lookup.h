/* How NVTX comes to take the library for its tool. */
#pragma once

/* The answer to a dlsym, if it is that of an NVTX which getenv has just sent our way. Or NULL. */
void *nvtx_lookup(const char *name);
