#include "books.h"

#include "clock.h"

_Alignas(64) atomic_bool books_locked;
THREAD_LOCAL void (*books_deferred)(void);
#ifndef NDEBUG
THREAD_LOCAL bool books_held_here;
#endif

static void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

void books_wait(void)
{
    /* Backing off leaves the books in one core's cache for a run of calls. Sleeping in the end
     * lets a holder of lower priority run. */
    for (unsigned spins = 4;; spins *= spins < 512 ? 2 : 1) {
        if (spins == 512)
            clock_sleep(20 * MICROSECOND);
        for (unsigned i = 0; i < spins % 512; i++)
            relax();
        if (!atomic_load_explicit(&books_locked, memory_order_relaxed) &&
            !atomic_exchange_explicit(&books_locked, true, memory_order_acquire))
            return;
    }
}

void books_run_deferred(void)
{
    void (*work)(void) = books_deferred;
    books_deferred = NULL;
    work();
}
