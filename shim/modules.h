/* Turns addresses into the capture's frames, while the module that holds them is still loaded. */
#pragma once

#include "unwind.h"

/* Fills frames[0..trace->depth). Asks the loader and takes the books. False if a module could not
 * be recorded. */
bool modules_resolve(const struct trace *trace, uint64_t *frames);
