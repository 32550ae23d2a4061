/* Says at once why an allocation found no memory: the program may not live to its exit report. */
#pragma once

#include "hooks/call.h"
#include "stack/stacks.h"

/* The allocation has failed for good. No lock is held. */
void out_of_memory_note(const struct call *call);

/* A framework's pool has refused a request. */
void out_of_memory_note_in_pool(const struct stack *stack, size_t size, int ordinal);
