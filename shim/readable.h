/* Which memory is known to be there. A program may run on stacks of its own making, with holes
 * between them. */
#pragma once

#include "hints.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern THREAD_LOCAL struct thread_stack {
    uintptr_t low, size;
} readable_stack;

/* Finds this thread's own stack. That may read a file, so no lock is held. */
void readable_find_stack(void);

/* How many bytes from `address` on are in that stack. */
static inline size_t readable_in_stack(const void *address)
{
    size_t offset = (uintptr_t)address - readable_stack.low;
    return offset < readable_stack.size ? readable_stack.size - offset : 0;
}

/* Asks the kernel about the aligned word at `address`. */
bool readable_word(uintptr_t address);
