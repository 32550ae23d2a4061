#include "base/lock.h"

#include "base/clock.h"
#include "base/hints.h"

#include <assert.h>
#include <stdatomic.h>
#include <string.h>

static _Alignas(64) atomic_bool global_locked;
static THREAD_LOCAL void (*deferred)(void);
static THREAD_LOCAL int held[LOCK_RANKS];

#ifdef NDEBUG
#define CHECKED false
#else
#define CHECKED true
#endif

bool lock_held(enum lock_rank rank)
{
    return held[rank] > 0;
}

void lock_check_order(enum lock_rank rank)
{
    for (; CHECKED && rank < LOCK_RANKS; rank++)
        assert(!lock_held(rank) && "locks are taken in the order of their ranks");
}

void lock_note_taken(enum lock_rank rank)
{
    if (CHECKED)
        held[rank]++;
}

void lock_note_released(enum lock_rank rank)
{
    assert(lock_held(rank));
    if (CHECKED)
        held[rank]--;
}

void lock_note_abandoned(void)
{
    if (CHECKED)
        memset(held, 0, sizeof held);
}

void lock_take(struct lock *lock)
{
    lock_check_order(lock->rank);
    pthread_mutex_lock(&lock->mutex);
    lock_note_taken(lock->rank);
}

bool lock_take_within(struct lock *lock, uint64_t nanoseconds)
{
    struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + nanoseconds);
    if (pthread_mutex_timedlock(&lock->mutex, &deadline) != 0)
        return false;
    lock_note_taken(lock->rank);
    return true;
}

void lock_release(struct lock *lock)
{
    lock_note_released(lock->rank);
    pthread_mutex_unlock(&lock->mutex);
}

static void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

SLOW static void wait_for_global(void)
{
    /* Backing off keeps the guarded data in one core's cache for several calls. Sleeping in the end
     * lets a holder of lower priority run. */
    for (unsigned spins = 4;; spins *= spins < 512 ? 2 : 1) {
        if (spins == 512)
            clock_sleep(20 * MICROSECOND);
        for (unsigned i = 0; i < spins % 512; i++)
            relax();
        if (!atomic_load_explicit(&global_locked, memory_order_relaxed) &&
            !atomic_exchange_explicit(&global_locked, true, memory_order_acquire))
            return;
    }
}

void global_lock(void)
{
    lock_check_order(LOCK_GLOBAL);
    if (atomic_exchange_explicit(&global_locked, true, memory_order_acquire))
        wait_for_global();
    lock_note_taken(LOCK_GLOBAL);
}

bool global_lock_within(uint64_t nanoseconds)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + nanoseconds;
    while (atomic_exchange_explicit(&global_locked, true, memory_order_acquire)) {
        if (clock_read(CLOCK_MONOTONIC) > deadline)
            return false;
        clock_sleep(20 * MICROSECOND);
    }
    lock_note_taken(LOCK_GLOBAL);
    return true;
}

SLOW static void run_deferred(void)
{
    void (*work)(void) = deferred;
    deferred = NULL;
    work();
}

void global_unlock(void)
{
    lock_note_released(LOCK_GLOBAL);
    global_reset();
    if (SELDOM(deferred))
        run_deferred();
}

void global_defer(void (*work)(void))
{
    assert(lock_held(LOCK_GLOBAL));
    deferred = work;
}

void global_reset(void)
{
    atomic_store_explicit(&global_locked, false, memory_order_release);
}
