#pragma once

#include "emit.h"
#include "stack.h"

/* Puts "headline", "truncated" and "frames". */
void put_stack(json_t *object, const struct stack *stack);
