/* Makes each module's copy of NVTX choose this library as its tool. */
#pragma once

/* The answer to a dlsym, if it is that of an NVTX which getenv has just sent our way. Or NULL. */
void *nvtx_lookup(const char *name);
