/* Where the process and this thread stand. Every layer may ask, and none of it needs a lock. */
#pragma once

#include <stdbool.h>

enum phase {
    PHASE_IDLE, /* no CUDA call yet */
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_DETACHED, /* forked from a process that used CUDA: every call goes to the driver */
};

enum phase state_phase(void);
void state_begin_starting(void); /* does nothing unless it is idle */
void state_finish_starting(void);

void state_after_fork(bool in_child);
unsigned state_forks(void);

/* While any of these holds, calls take the general path through entry/dispatch.c. */
enum slow_reason {
    SLOW_NOT_RUNNING = 1 << 0,
    SLOW_CHECKS = 1 << 1,
    SLOW_TIMING = 1 << 2,
    SLOW_GOOGLETEST = 1 << 3,
};

void state_set_slow(enum slow_reason reason, bool holds);
bool state_is_slow(void);

/* Whether this thread is inside the library. A CUDA call that arrives then comes from a profiler's
 * callback, another preload or a signal handler, and goes straight to the driver. */
bool state_inside(void);
bool state_set_inside(bool inside); /* returns what it was */

/* Whether the driver's teardown may have begun, so that the library must make no call of its own.
 */
bool state_exiting(void);
void state_set_exiting(bool exiting);

/* Whether this thread runs the exit handlers, and so the driver's teardown. */
bool state_exits_here(void);
void state_set_exits_here(void);
