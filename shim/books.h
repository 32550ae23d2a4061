/* The lock over the pools, the ledger and the capture.
 *
 * Lock order: the loader's locks, a bug hunt's, order.c's two, the gate (gate.c), capture.c's, the
 * books. So nothing unwinds or asks the loader with one of ours held. Under the books nothing calls
 * the driver or touches a file. They are held for tens of nanoseconds, twice per allocate-free
 * pair, which is why they are a spin lock: its release is a plain store. */
#pragma once

#include "hints.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern atomic_bool books_locked;

/* Set under the books for slow work, which this thread then does as it lets go of them. */
extern THREAD_LOCAL void (*books_deferred)(void);

SLOW void books_wait(void);
SLOW void books_run_deferred(void);

#ifdef NDEBUG
#define BOOKS_NOTE_HELD(held) ((void)0)
#else
extern THREAD_LOCAL bool books_held_here;
#define BOOKS_NOTE_HELD(held) (books_held_here = (held))
#define books_held() books_held_here
#endif

static inline void books_lock(void)
{
    if (atomic_exchange_explicit(&books_locked, true, memory_order_acquire))
        books_wait();
    BOOKS_NOTE_HELD(true);
}

/* For a forked child too, where the holder may be a thread that it does not have. */
static inline void books_reset(void)
{
    BOOKS_NOTE_HELD(false);
    atomic_store_explicit(&books_locked, false, memory_order_release);
}

static inline void books_unlock(void)
{
    books_reset();
    if (SELDOM(books_deferred))
        books_run_deferred();
}
