/* A capture on its way into the model, for the parts that add records of their own. */
#pragma once

#include "model/model.h"

struct merge {
    struct model *model;
    const struct capture *capture;
    struct module **modules;       /* by the capture's numbers */
    const struct location **named; /* by the capture's indices; NULL until needed */
    struct site **sites;           /* by the capture's indices */
};

/* Builds the stack at that offset, which may be 0, as stack_build does. */
struct stack_key merge_stack(const struct merge *merge, uint32_t offset, struct stack *stack);
