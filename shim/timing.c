/* CUPTI is taken just after cuInit, by when a profiler that the driver injects has had its turn. It
 * is flushed five times a second, around the end of a context, and before the driver's teardown.
 * It is given up when the program wants it.
 *
 * Hooked calls are timed here and not by CUPTI, which never hears of those that the cache serves.
 */
#include "timing.h"

#include "activity.h"
#include "background.h"
#include "capture.h"
#include "clock.h"
#include "cupti_load.h"
#include "order.h"
#include "rivals.h"
#include "say.h"
#include "session.h"
#include "settings.h"
#include "timing_table.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FLUSH_INTERVAL (200 * MILLISECOND)
#define PATIENCE (2 * SECOND)
#define PROGRAM_PROFILES "the program started a profiler of its own, and CUPTI serves only one"

static _Atomic enum state {
    OFF,
    WAITING, /* for cuInit */
    STARTING,
    ON,
    EXITING, /* the last flush is done */
} state;

/* Over the calls of activity.h. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Of kernels that are sure to run, so that CUPTI owes a record for each. */
static _Atomic uint64_t launches;

/* The holder may be stuck in the driver, behind a kernel that waits for this very thread. */
static bool lock_in_time(void)
{
    uint64_t deadline = clock_read(CLOCK_REALTIME) + PATIENCE;
    struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    return pthread_mutex_timedlock(&lock, &until) == 0;
}

static bool advance(enum state from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void give_up(const char *problem)
{
    timing_table_explain(problem);
    session_allow_quick();
}

static void make_way(void)
{
    if (state == OFF || session_state == SESSION_DETACHED)
        return;
    bool was_inside = call_inside;
    call_inside = true;
    bool locked = lock_in_time();
    if (advance(ON, OFF)) {
        if (locked)
            activity_detach(launches);
        give_up(PROGRAM_PROFILES);
    } else if (advance(WAITING, OFF) || advance(STARTING, OFF)) {
        give_up(PROGRAM_PROFILES);
    }
    if (locked)
        pthread_mutex_unlock(&lock);
    call_inside = was_inside;
}

static void flush(void)
{
    if (order.captures || !lock_in_time())
        return;
    if (state == ON)
        activity_flush();
    pthread_mutex_unlock(&lock);
}

static void *keep_current(void *unused)
{
    pthread_setname_np(pthread_self(), "gpushim-timing");
    call_inside = true;
    while (clock_sleep(FLUSH_INTERVAL), state == ON) {
        rivals_watch(make_way);
        flush();
    }
    return unused;
}

static void before_teardown(void)
{
    if (state != ON || capture->pid != (uint32_t)getpid())
        return;
    /* Inside a hook this is an exit from a signal handler, whose thread may hold any lock. */
    if (call_inside || !lock_in_time()) {
        if (advance(ON, OFF))
            timing_table_explain("CUPTI could not be flushed at exit");
        return;
    }
    call_inside = true;
    if (advance(ON, EXITING)) {
        FOR_EACH_CONTEXT (context) {
            order_finish_barriers(context); /* the driver's frees would have seen that work done */
            order_await_own_work(context);
        }
        if (!activity_close(launches))
            timing_table_explain(
                "CUPTI did not return its records: another profiler may have them");
    }
    pthread_mutex_unlock(&lock);
    call_inside = false;
}

/* Not while CUPTI itself is the caller: it may hold its own locks. */
static bool can_start(const struct call *call)
{
    CUcontext context;
    Dl_info caller;
    return DRIVER(cuCtxGetCurrent)(&context) == CUDA_SUCCESS &&
           !(dladdr((void *)call->frame->return_address, &caller) && caller.dli_fname &&
             driver_is_part(caller.dli_fname));
}

static void start(const struct call *call)
{
    if (state != WAITING || !can_start(call) || !advance(WAITING, STARTING))
        return;
    char problem[sizeof((struct capture_timing_status *)0)->problem];
    rivals_watch(make_way);
    bool loaded = cupti_load((int)capture->driver_version, problem, sizeof problem);

    pthread_mutex_lock(&lock);
    if (loaded && state == STARTING && activity_attach(problem, sizeof problem) &&
        advance(STARTING, ON)) {
        timing_table_explain("");
    } else if (advance(STARTING, OFF)) {
        say("no kernel times, because %s", problem);
        give_up(problem);
    }
    pthread_mutex_unlock(&lock);
    if (state == ON) {
        atexit(before_teardown);
        background_start(keep_current); /* without it, times arrive as CUPTI's buffers fill */
    }
}

void timing_load(void)
{
    if (!settings.options.kernel_time)
        return;
    state = WAITING;
    rivals_watch(make_way);
}

bool timing_open(void)
{
    if (!settings.options.kernel_time || !timing_table_open()) {
        state = OFF;
        return false;
    }
    timing_table_explain(state == OFF ? PROGRAM_PROFILES : "CUDA was not seen to start");
    return state != OFF;
}

static bool is_named(const struct call *call, const char *start)
{
    return !strncmp(driver_names[call->row], start, strlen(start));
}

static bool may_end_context(const struct call *call)
{
    return is_named(call, "cuCtxDestroy") || is_named(call, "cuCtxDetach") ||
           is_named(call, "cuDevicePrimaryCtxReset") ||
           is_named(call, "cuDevicePrimaryCtxRelease") || is_named(call, "cuGreenCtxDestroy");
}

static bool launches_kernel(const struct call *call)
{
    return is_named(call, "cuLaunch") && !is_named(call, "cuLaunchHostFunc");
}

static void note_submission(const struct call *call)
{
    /* The driver and the runtime register more exit handlers as a context comes into use, and the
     * last one registered runs first. */
    static atomic_bool watching;
    if (state == ON && !watching && !atomic_exchange(&watching, true))
        atexit(before_teardown);

    if (order.captures)
        return;
    if (state != EXITING)
        launches += launches_kernel(call);
    else if (launches_kernel(call) || is_named(call, "cuGraphLaunch") ||
             is_named(call, "cuMemcpy") || is_named(call, "cuMemset"))
        timing_table_drop(1);
}

uint64_t timing_before(const struct call *call)
{
    start(call);
    if (state == ON && may_end_context(call))
        flush();
    return state == OFF ? 0 : clock_now();
}

void timing_after(const struct call *call, uint64_t began, CUresult result)
{
    if (!began)
        return;
    uint64_t ns = clock_now() - began;
    call_inside = true;
    start(call);
    if (state != OFF && state != WAITING)
        timing_table_add(CAPTURE_HOST_CALL, driver_names[call->row], ns);
    if (state == ON && may_end_context(call))
        flush();
    if (!result && call->flags & SUBMITS)
        note_submission(call);
    call_inside = false;
}
