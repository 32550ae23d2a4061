/* The records that belong to a stack: sites and bad frees. All of this needs the global lock. */
#pragma once

#include "stack/stacks.h"

/* Never NULL: if the capture has no room, a site without a stack takes the counts. */
struct capture_site *sites_find(struct stack *stack, enum capture_kind kind, int device);

/* A site of kind CAPTURE_DRIVER, or NULL without room. */
struct capture_site *sites_find_for_driver(struct stack *stack, enum capture_cause cause,
                                           int device);

/* A site of kind CAPTURE_POOLED, or NULL without room. `pool` is the record of its name. */
struct capture_site *sites_find_in_pool(struct stack *stack, uint32_t pool, int device);

void sites_bad_free(struct stack *stack, enum capture_misuse misuse,
                    const struct capture_site *site, uint32_t code);
