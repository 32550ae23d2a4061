/* A submitting thread sets its flag and then reads `holder`. The library does the reverse. Both
 * need a memory barrier in between, which costs 40 ns next to a launch. So the library has Linux
 * run one on every thread, with membarrier. */
#include "cache/submit_lock.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/state.h"
#include "cache/clear.h"
#include "driver/driver.h"

#include <linux/membarrier.h>

#define LAUNCH_TIME (50 * MICROSECOND) /* few take longer */

enum holder {
    NOBODY,
    EXCLUSIVE,
    ONE_STREAM,
};

static _Alignas(64) struct {
    _Atomic enum holder holder;
    atomic_bool has_membarrier;
    atomic_uint waiting;
    atomic_uint memsets; /* of the library's, which no copy may get ahead of */
    /* For ONE_STREAM. They change only while no thread is submitting. */
    CUstream stream;
    CUcontext context;
} submit;

void submit_lock_init(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) == 0)
        submit.has_membarrier = true;
}

bool submit_try_lock_shared(struct thread *thread)
{
    lock_check_order(LOCK_SUBMIT);
    if (SELDOM(!atomic_load_explicit(&submit.has_membarrier, memory_order_relaxed)))
        atomic_store(&thread->submitting, true);
    else
        atomic_store_explicit(&thread->submitting, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return !SELDOM(atomic_load(&submit.holder) != NOBODY);
}

static CUcontext context_of(CUstream stream)
{
    CUcontext context;
    return state_exiting() || DRIVER(cuStreamGetCtx)(stream, &context) ? NULL : context;
}

/* As during the driver's own copy. The legacy stream meets all others, non-blocking ones too. */
static bool streams_meet(CUstream a, CUstream b)
{
    return a == CU_STREAM_LEGACY || b == CU_STREAM_LEGACY || (a == b && a != CU_STREAM_PER_THREAD);
}

static bool is_held_back(CUstream stream)
{
    enum holder holder = submit.holder;
    if (holder != ONE_STREAM || !stream)
        return holder == EXCLUSIVE;
    return streams_meet(stream, submit.stream) && context_of(stream) == submit.context;
}

/* Nobody waits long for a shared holder, so it does not count as held. */
SLOW void submit_lock_shared(struct thread *thread, CUstream stream)
{
    submit.waiting++;
    for (thread->submitting = true; is_held_back(stream); thread->submitting = true) {
        thread->submitting = false;
        clock_sleep(POLL_INTERVAL);
    }
    submit.waiting--;
}

void submit_unlock_shared(struct thread *thread)
{
    atomic_store_explicit(&thread->submitting, false, memory_order_release);
}

bool submit_try_lock_exclusive(bool patient)
{
    /* Those that the last holder held back go first. */
    uint64_t deadline = clock_now() + (patient ? 4 * POLL_INTERVAL : 0);
    while (submit.waiting && submit.holder == NOBODY && clock_now() < deadline)
        sched_yield();
    if (submit.waiting ||
        !atomic_compare_exchange_strong(&submit.holder, &(enum holder){NOBODY}, EXCLUSIVE))
        return false;
    if (submit.has_membarrier &&
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) != 0) {
        /* The program has since entered a sandbox. The sleep lets stores under way arrive. */
        submit.has_membarrier = false;
        clock_sleep(MILLISECOND);
    }
    deadline = clock_now() + (patient ? LAUNCH_TIME : 0);
    for (const struct thread *thread = thread_first(); thread; thread = thread->next) {
        while (thread->submitting) {
            if (clock_now() >= deadline) {
                submit.holder = NOBODY;
                return false;
            }
        }
    }
    lock_note_taken(LOCK_SUBMIT);
    return true;
}

void submit_narrow_to(CUstream stream)
{
    submit.stream = stream;
    submit.context = context_of(stream);
    submit.holder = ONE_STREAM;
}

void submit_unlock_exclusive(void)
{
    lock_note_released(LOCK_SUBMIT);
    submit.holder = NOBODY;
}

void submit_begin_copy(struct thread *thread, CUstream stream)
{
    thread->copies_on = stream;
    if (!SELDOM(submit.memsets))
        return;
    /* Not for ever: a memset in a full queue could be waiting for this thread. */
    for (uint64_t deadline = clock_now() + SECOND; submit.memsets && clock_now() < deadline;)
        sched_yield();
}

void submit_end_copy(struct thread *thread)
{
    atomic_store_explicit(&thread->copies_on, NULL, memory_order_release);
}

void submit_clear_unless_stalled(CUstream stream, uint64_t address, size_t size)
{
    submit.memsets++;
    bool stalls = false;
    for (const struct thread *thread = thread_first(); thread; thread = thread->next) {
        CUstream other = thread->copies_on;
        stalls |= other && streams_meet(stream, other);
    }
    if (!stalls)
        clear_fill(stream, address, size, false);
    submit.memsets--;
}
