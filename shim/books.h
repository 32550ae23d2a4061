/* The lock over the pools, the ledger and the capture.
 *
 * Lock order: the loader's locks, the gate (gate.c), zeroing.c's, the order lock (order.c), the
 * books. So nothing unwinds or asks the loader with one of ours held, and under the books nothing
 * calls the driver. The books are held for tens of nanoseconds, twice per allocate-free pair, which
 * is why they are a spin lock: its release is a plain store. */
#pragma once

#include "hints.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern atomic_bool books_locked;

SLOW void books_wait(void);

static inline void books_lock(void)
{
    if (atomic_exchange_explicit(&books_locked, true, memory_order_acquire))
        books_wait();
}

static inline void books_unlock(void)
{
    atomic_store_explicit(&books_locked, false, memory_order_release);
}

static inline bool books_held(void)
{
    return atomic_load_explicit(&books_locked, memory_order_relaxed);
}
