/* Recognises a stack that was unwound before, without unwinding it. Needs the global lock. */
#pragma once

#include "stack/trace.h"

struct stack;

/* The stack that was learnt for the frames above `frame`, or NULL. */
struct stack *stack_cache_find(const struct frame *frame);

/* `trace` is what unwinding above `frame` has just given. Does nothing if memory has run out, or
 * once more than `limit` bytes are in use. */
void stack_cache_add(const struct frame *frame, const struct trace *trace, struct stack *stack,
                     size_t limit);

/* For when an address may have come to mean other code. */
void stack_cache_clear(void);
