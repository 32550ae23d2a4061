/* CUPTI is taken just after cuInit, by when a profiler that the driver injects has had its turn. It
 * is flushed five times a second, around the end of a context, and before the driver's teardown.
 * It is given up when the program wants it.
 *
 * Hooked calls are timed here and not by CUPTI, which never hears of those that the cache serves.
 */
#include "cupti/timing.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/state.h"
#include "cache/order.h"
#include "cupti/activity.h"
#include "cupti/load.h"
#include "cupti/other_profilers.h"
#include "cupti/times.h"
#include "record/capture_writer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FLUSH_INTERVAL (200 * MILLISECOND)
#define PROGRAM_PROFILES "the program started a profiler of its own, and gpushim gave CUPTI up"

static _Atomic enum state {
    OFF,
    WAITING, /* for cuInit */
    STARTING,
    ON,
    EXITING, /* the last flush is done */
} state;

/* Over the calls of activity.h. */
static struct lock lock = LOCK_WITH_RANK(LOCK_CUPTI);

/* Of kernels that are sure to run, so that CUPTI should give a record for each. */
static _Atomic uint64_t launches;

/* The holder may be stuck in the driver, behind a kernel that waits for this very thread. */
static bool lock_in_time(void)
{
    return lock_take_within(&lock, 2 * SECOND);
}

static bool advance(enum state from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void give_up(const char *problem)
{
    times_explain(problem);
    state_set_slow(SLOW_TIMING, false);
}

static void yield_to_program(void)
{
    if (state == OFF || state_phase() == PHASE_DETACHED)
        return;
    bool was_inside = state_set_inside(true);
    bool locked = lock_in_time();
    if (advance(ON, OFF)) {
        if (locked)
            activity_detach(launches);
        give_up(PROGRAM_PROFILES);
    } else if (advance(WAITING, OFF) || advance(STARTING, OFF)) {
        give_up(PROGRAM_PROFILES);
    }
    if (locked)
        lock_release(&lock);
    state_set_inside(was_inside);
}

static void flush(void)
{
    if (stream_captures_open() || !lock_in_time())
        return;
    if (state == ON)
        activity_flush();
    lock_release(&lock);
}

static void *flush_regularly(void *unused)
{
    pthread_setname_np(pthread_self(), "gpushim-timing");
    state_set_inside(true);
    while (clock_sleep(FLUSH_INTERVAL), state == ON) {
        other_profilers_watch(yield_to_program);
        flush();
    }
    return unused;
}

static void before_teardown(void)
{
    if (state != ON || !capture_is_ours())
        return;
    /* Inside a hook this is an exit from a signal handler, whose thread may hold any lock. */
    if (state_inside() || !lock_in_time()) {
        if (advance(ON, OFF))
            times_explain("CUPTI could not be flushed at exit");
        return;
    }
    state_set_inside(true);
    if (advance(ON, EXITING)) {
        FOR_EACH_CONTEXT (context) {
            order_finish_barriers(context); /* the driver's frees would have seen that work done */
            order_await_own_work(context);
        }
        if (!activity_close(launches))
            times_explain("CUPTI did not return its records: another profiler may have them");
    }
    lock_release(&lock);
    state_set_inside(false);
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
    other_profilers_watch(yield_to_program);
    bool loaded = cupti_load((int)capture->driver_version, problem, sizeof problem);

    lock_take(&lock);
    if (loaded && state == STARTING && activity_attach(problem, sizeof problem) &&
        advance(STARTING, ON)) {
        times_explain("");
    } else if (advance(STARTING, OFF)) {
        log_message("no kernel times, because %s", problem);
        give_up(problem);
    }
    lock_release(&lock);
    if (state == ON) {
        atexit(before_teardown);
        background_start(flush_regularly); /* without it, times arrive as CUPTI's buffers fill */
    }
}

void timing_load(void)
{
    if (!settings.options.kernel_time)
        return;
    state = WAITING;
    state_set_slow(SLOW_TIMING, true);
    other_profilers_watch(yield_to_program);
}

void timing_open(void)
{
    if (settings.options.kernel_time && times_open()) {
        times_explain(state == OFF ? PROGRAM_PROFILES : "CUDA was not seen to start");
        return;
    }
    state = OFF;
    state_set_slow(SLOW_TIMING, false);
}

static bool is_named(const struct call *call, const char *start)
{
    return !strncmp(driver_names[call->row], start, strlen(start));
}

static void note_submission(const struct call *call)
{
    /* The driver and the runtime register more exit handlers as a context comes into use, and the
     * last one registered runs first. */
    static atomic_bool watching;
    if (state == ON && !watching && !atomic_exchange(&watching, true))
        atexit(before_teardown);

    if (stream_captures_open())
        return;
    bool runs_kernel = call->hook->flags & RUNS_KERNEL;
    if (state != EXITING)
        launches += runs_kernel;
    else if (runs_kernel || is_named(call, "cuGraphLaunch") || is_named(call, "cuMemcpy") ||
             is_named(call, "cuMemset"))
        times_drop(1);
}

uint64_t timing_before(const struct call *call)
{
    start(call);
    if (state == ON && call->hook->flags & MAY_END_CONTEXT)
        flush();
    return state == OFF ? 0 : clock_now();
}

void timing_after(const struct call *call, uint64_t began, CUresult result)
{
    if (!began)
        return;
    uint64_t ns = clock_now() - began;
    start(call);
    if (state != OFF && state != WAITING)
        times_add(CAPTURE_HOST_CALL, driver_names[call->row], ns);
    if (state == ON && call->hook->flags & MAY_END_CONTEXT)
        flush();
    if (!result && call->hook->flags & SUBMITS)
        note_submission(call);
}
