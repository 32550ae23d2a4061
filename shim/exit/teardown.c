#include "exit/teardown.h"

#include "base/clock.h"
#include "base/state.h"
#include "cache/footprint.h"
#include "cache/order.h"
#include "cache/suspend.h"
#include "cache/thread.h"
#include "record/capture_writer.h"

#include <stdlib.h>

void teardown_stop_own_calls(void)
{
    state_set_exiting(true);
    thread_await_own_calls(clock_now() + SECOND);
}

/* Registered after the driver's own handler, so it runs before it. */
static void before_teardown(void)
{
    if (!capture_is_ours())
        return;
    suspend_begin();
    if (state_inside()) { /* exit from a signal handler: this thread may hold any lock */
        state_set_exiting(true);
        return;
    }
    driver_allow_context_shortcut(false); /* hooks/hidden_free.c has to see those calls */
    state_set_inside(true);
    if (contexts_try_lock_shared()) {
        FOR_EACH_CONTEXT (context) {
            order_finish_barriers(context);
            order_look_for_fault(context, false);
        }
        footprint_read_now();
        contexts_unlock();
    }
    state_set_exits_here();
    teardown_stop_own_calls();
    state_set_inside(false);
}

void teardown_watch(void)
{
    static atomic_bool watching;
    if (!watching && !atomic_exchange(&watching, true) && atexit(before_teardown) != 0)
        watching = false;
}
