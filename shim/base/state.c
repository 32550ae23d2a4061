#include "base/state.h"

#include "base/hints.h"

#include <stdatomic.h>

static struct {
    _Atomic enum phase phase;
    atomic_uint slow_reasons;
    atomic_uint forks;
    atomic_bool exiting;
} process = {.slow_reasons = SLOW_NOT_RUNNING};

static THREAD_LOCAL struct {
    bool inside, exits_here;
} thread;

enum phase state_phase(void)
{
    return process.phase;
}

void state_begin_starting(void)
{
    atomic_compare_exchange_strong(&process.phase, &(enum phase){PHASE_IDLE}, PHASE_STARTING);
}

void state_finish_starting(void)
{
    process.phase = PHASE_RUNNING;
    state_set_slow(SLOW_NOT_RUNNING, false);
}

void state_after_fork(bool in_child)
{
    if (!in_child) {
        process.forks++;
    } else if (process.phase != PHASE_IDLE) {
        process.phase = PHASE_DETACHED;
        state_set_slow(SLOW_NOT_RUNNING, true);
    }
}

unsigned state_forks(void)
{
    return process.forks;
}

void state_set_slow(enum slow_reason reason, bool holds)
{
    if (holds)
        process.slow_reasons |= reason;
    else
        process.slow_reasons &= ~reason;
}

bool state_is_slow(void)
{
    return process.slow_reasons;
}

bool state_inside(void)
{
    return thread.inside;
}

bool state_set_inside(bool inside)
{
    bool was = thread.inside;
    thread.inside = inside;
    return was;
}

bool state_exiting(void)
{
    return process.exiting;
}

void state_set_exiting(bool exiting)
{
    process.exiting = exiting;
}

bool state_exits_here(void)
{
    return thread.exits_here;
}

void state_set_exits_here(void)
{
    thread.exits_here = true;
}
