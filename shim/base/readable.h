/* Which memory is known to be there. A program may run on stacks of its own making, with holes
 * between them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Finds this thread's own stack. That may read a file, so no lock is held. */
void readable_find_stack(void);

/* How many bytes from `address` on are in that stack. */
size_t readable_in_stack(const void *address);

/* How much of that stack is unused. 0 while the thread runs on another. */
size_t readable_stack_left(void);

/* Asks the kernel about the aligned word at `address`. */
bool readable_word(uintptr_t address);

/* A stretch that is known to be there, for a reader that moves along a stack. */
struct readable {
    uintptr_t start, size;
};

/* The page of an address that is there, and any of the thread's stack above it. */
struct readable readable_around(uintptr_t address);

/* Whether the aligned word at `address` is there. `known` moves to it, if need be. */
static inline bool readable_at(struct readable *known, uintptr_t address)
{
    if (address - known->start < known->size)
        return true;
    if (!readable_in_stack((const void *)address) && !readable_word(address))
        return false;
    *known = readable_around(address);
    return true;
}
