/* Decides what the calls that the driver refused say about a capture's leaks. */
#pragma once

#include "model/merge_stack.h"

/* Call it once the capture's sites are in the model. */
void refused_calls_add(const struct merge *merge);
