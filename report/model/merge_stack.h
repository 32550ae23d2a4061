/* Looks up a capture's stacks while it is being added to the model. */
#pragma once

#include "model/model.h"

struct merge {
    struct model *model;
    const struct capture *capture;
    struct module **modules;       /* by the capture's numbers */
    const struct location **named; /* by the capture's indices; NULL until needed */
    struct site **sites;           /* by the capture's indices */
};

/* A recorded stack, looked up. */
struct trace {
    struct stack_key key;
    const struct location *locations[CAPTURE_MAX_FRAMES];
    size_t depth;
    bool truncated;
};

void merge_trace(const struct merge *merge, uint32_t offset, struct trace *trace);

/* Builds the stack at that offset, which may be 0, as stack_build does. */
struct stack_key merge_stack(const struct merge *merge, uint32_t offset, struct stack *stack);
