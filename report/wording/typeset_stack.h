/* A stack in the text report. */
#pragma once

#include "wording/typeset.h"

/* Prints about `most` frames, and returns the number of lines. Prints nothing if the stack would
 * only repeat its headline. */
size_t typeset_stack(struct typesetter *ts, const struct stack *stack, size_t most);
