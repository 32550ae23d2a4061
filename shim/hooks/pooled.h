/* Blocks inside someone else's pool. They count at their sites, but in no total, which has the
 * pool's own memory. No lock is held on entry. */
#pragma once

#include "stack/stacks.h"

#include <stdbool.h>
#include <stddef.h>

struct pooled {
    const char *pool; /* its name */
    uint64_t address;
    size_t size;
    int device; /* -1 for host memory */
};

/* Where a block's stack comes from. */
struct origin {
    const struct frame *frame;
    /* Only the thread's Python frames, if it has any. They cost a fraction of a native stack, and a
     * framework's own frames tell the user little. */
    bool by_python;
    struct stack *outer; /* of the thread for which this one works, or NULL */
};

void pooled_allocated(struct origin origin, const struct pooled *block);
void pooled_freed(const char *pool, uint64_t address);

/* The pool has refused a request for good. `block` has no address. */
void pooled_failed(struct origin origin, const struct pooled *block);

/* This thread's Python frames, or NULL. */
struct stack *pooled_python_stack(void);
