/* Turns addresses into the capture's frames, while the module that holds them is still loaded. */
#pragma once

#include "stack/lang/julia.h"
#include "stack/unwind.h"

/* Adds the trace's first `depth` steps to an empty chain. `julia` may be NULL. Asks the loader
 * and takes the global lock. False if a module could not be recorded. */
bool modules_resolve(const struct trace *trace, unsigned depth, julia_lookup *julia,
                     struct chain *chain);
