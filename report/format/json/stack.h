#pragma once

#include "base/emit.h"
#include "symbols/stack.h"

/* Puts "headline", "truncated" and "frames". */
void put_stack(json_t *object, const struct stack *stack);
void put_stack_as(json_t *object, const struct stack *stack, json_t *list); /* takes over `list` */

json_t *frame_json(const struct frame *const *item);
