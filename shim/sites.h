/* Stacks, and the records that hang on them: sites and bad frees. */
#pragma once

#include "frame.h"
#include "shared/capture_format.h"

struct stack;

/* The stack above `frame`; never NULL. Needs the books, but lets go of them while it unwinds a
 * stack that it has not seen, so call it before looking anything else up. */
struct stack *sites_stack(const struct frame *frame);

/* The record of a stack, for another record to refer to. */
uint32_t sites_stack_reference(const struct stack *stack);

/* These need the books. A site is never NULL: without room, one that has no stack counts for it. */
struct capture_site *sites_site(struct stack *stack, enum capture_kind kind, int device);
void sites_bad_free(struct stack *stack, enum capture_misuse misuse,
                    const struct capture_site *site, uint32_t code);

/* Brackets a dlclose, after which an address may belong to other code. No lock is held. */
void sites_unload_begin(void);
void sites_unload_end(void);
