/* A stack in the text report. */
#pragma once

#include "wording/typeset.h"

/* Prints about `most` frames, and returns the number of lines. A stack that would only repeat its
 * headline has none. */
size_t typeset_stack(struct typesetter *ts, const struct stack *stack, size_t most);
