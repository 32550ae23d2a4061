/* A submitting thread sets its flag and then reads `exclusive`. The library does the reverse. Both
 * need a memory barrier in between, which costs 40 ns next to a launch. So the library has Linux
 * run one on every thread, with membarrier. */
#include "cache/submit_lock.h"

#include "base/clock.h"
#include "base/lock.h"

#include <linux/membarrier.h>

static _Alignas(64) struct {
    atomic_bool exclusive;
    atomic_bool has_membarrier;
    atomic_uint waiting;
} submit;

void submit_lock_init(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) == 0)
        submit.has_membarrier = true;
}

bool submit_try_lock_shared(struct thread *thread)
{
    if (SELDOM(!atomic_load_explicit(&submit.has_membarrier, memory_order_relaxed)))
        atomic_store(&thread->submitting, true);
    else
        atomic_store_explicit(&thread->submitting, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return !SELDOM(atomic_load(&submit.exclusive));
}

SLOW static void wait_for_shared(struct thread *thread)
{
    submit.waiting++;
    do {
        thread->submitting = false;
        while (submit.exclusive)
            clock_sleep(POLL_INTERVAL);
        thread->submitting = true;
    } while (submit.exclusive);
    submit.waiting--;
}

/* Nobody waits for a shared holder, so it does not count as held. */
void submit_lock_shared(struct thread *thread)
{
    lock_check_order(LOCK_SUBMIT);
    if (!submit_try_lock_shared(thread))
        wait_for_shared(thread);
}

void submit_unlock_shared(struct thread *thread)
{
    atomic_store_explicit(&thread->submitting, false, memory_order_release);
}

bool submit_try_lock_exclusive(void)
{
    if (submit.waiting || atomic_exchange(&submit.exclusive, true))
        return false;
    if (submit.has_membarrier &&
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) != 0) {
        /* The program has since entered a sandbox. The sleep lets stores under way arrive. */
        submit.has_membarrier = false;
        clock_sleep(MILLISECOND);
    }
    for (const struct thread *thread = thread_first(); thread; thread = thread->next) {
        if (thread->submitting) {
            submit.exclusive = false;
            return false;
        }
    }
    lock_note_taken(LOCK_SUBMIT);
    return true;
}

void submit_unlock_exclusive(void)
{
    lock_note_released(LOCK_SUBMIT);
    submit.exclusive = false;
}
