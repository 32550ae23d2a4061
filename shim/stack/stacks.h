/* The call stacks seen so far. Each is kept once, for the life of the process. */
#pragma once

#include "base/bytemap.h"
#include "base/frame.h"
#include "shared/capture_format.h"

#include <stdbool.h>

struct stack {
    struct capture_site *site; /* sites.c's: the first outside any range, and mostly the only one */
    bool under_python;
    uint8_t walks;        /* how often the stack cache did not know it, */
    uint32_t walks_since; /* since the loader had this count of unloads */
    const struct capture_stack *record;
    struct bytemap *with_python; /* from a list of Python frames to this stack with those added */
    uint32_t slots[];            /* only under Python */
};

/* The stack above `frame`; never NULL. No lock is held on entry, since it may unwind. The second
 * returns with the global lock, so that a cache hit takes that only once. */
struct stack *stacks_find(const struct frame *frame);
struct stack *stacks_find_and_lock(const struct frame *frame);

/* The thread's Python frames alone, or NULL if it has none. */
struct stack *stacks_find_python_and_lock(void);

/* One stack's frames and then the other's. Either may be NULL. Needs the global lock. */
struct stack *stacks_join(struct stack *inner, struct stack *outer);

/* Unwinds afresh, to a depth that no setting limits, and adds no Python or Julia frames. */
struct stack *stacks_find_native_and_lock(const struct frame *frame, unsigned depth);

/* Stands for every stack that is not recorded. */
struct stack *stacks_none(void);

/* The record of a stack, for another record to refer to. Needs the global lock. */
uint32_t stacks_reference(const struct stack *stack);

/* Around a dlclose, after which an address may belong to other code. No lock is held. */
void stacks_unload_begin(void);
void stacks_unload_end(void);
