/* Walks a stack of ordinary frames, at a few nanoseconds each. Call it with no lock held: a return
 * address that is new needs the loader's. */
#pragma once

#include "stack/trace.h"

/* Adds the frames above the first to `trace`. False, with nothing added, if one of them needs a
 * full unwinder: a signal's frame, code without unwind tables, a switch of stacks. */
bool quick_walk(const struct frame *frame, unsigned max_depth, struct trace *trace);
