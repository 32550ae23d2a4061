/* Blocks inside someone else's pool. They count at their sites, but in no total, which has the
 * pool's own memory. No lock is held on entry. */
#pragma once

#include "base/frame.h"

#include <stdbool.h>
#include <stddef.h>

struct pooled {
    const char *pool; /* its name */
    uint64_t address;
    size_t size;
    int device; /* -1 for host memory */
};

/* With `by_python`, the stack is the thread's Python frames alone, if it has any. That costs a
 * fraction of a native one, and a framework's own frames tell the user little. */
void pooled_allocated(const struct frame *frame, bool by_python, const struct pooled *block);
void pooled_freed(const char *pool, uint64_t address);
