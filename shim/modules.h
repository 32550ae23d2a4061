/* Turns addresses into the capture's frames, while the module that holds them is still loaded. */
#pragma once

#include "chain.h"
#include "unwind.h"

/* Adds the trace's first `depth` steps to an empty chain. Asks the loader and takes the books.
 * False if a module could not be recorded. */
bool modules_resolve(const struct trace *trace, unsigned depth, struct chain *chain);
