/* Turns addresses into the capture's frames, while the module that holds them is still loaded. */
#pragma once

#include "stack/lang/julia.h"
#include "stack/trace.h"

/* Fills the chain with the trace's first `depth` steps. `julia` may be NULL. Asks the loader
 * and takes the global lock. False if a module could not be recorded. */
bool modules_resolve(const struct trace *trace, unsigned depth, julia_lookup *julia,
                     struct chain *chain);
