#pragma once

#include "base/emit.h"
#include "symbols/stack.h"

/* Puts "headline", "truncated" and "frames". */
void put_stack(json_t *object, const struct stack *stack);
