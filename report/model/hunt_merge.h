/* Adds a capture's bug hunt to the model. */
#pragma once

#include "model/merge_stack.h"

/* The capture's sites and kernels must have been added. */
void hunt_add(const struct merge *merge);
void hunt_finish(struct hunt *hunt, const struct suppressions *rules);
