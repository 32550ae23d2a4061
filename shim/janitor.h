/* Keeps the pools in order: after a call, and from a thread that lives while something is cached.
 * No lock is held on entry. */
#pragma once

#include "context.h"

extern atomic_bool janitor_running;

SLOW void janitor_start(void);

static inline void janitor_ensure(void)
{
    if (SELDOM(!atomic_load_explicit(&janitor_running, memory_order_relaxed)))
        janitor_start();
}

/* Whether janitor_tend has work after a free. Needs the books. */
bool janitor_is_due(const struct pool *pool);

/* Evicts what the limits rule out. After a free it also starts the clearing that is due. */
void janitor_tend(struct context *context, struct pool *pool, bool after_free);
