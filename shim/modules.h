/* Turns addresses into the capture's frames, while the module that holds them is still loaded. */
#pragma once

#include "julia.h"
#include "unwind.h"

/* Adds the trace's first `depth` steps to an empty chain. `julia` may be NULL. Asks the loader
 * and takes the books. False if a module could not be recorded. */
bool modules_resolve(const struct trace *trace, unsigned depth, julia_lookup *julia,
                     struct chain *chain);
