#include "entry/session.h"

#include "base/lock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/state.h"
#include "cache/order.h"
#include "cache/submit_lock.h"
#include "cupti/timing.h"
#include "entry/startup.h"
#include "exit/exit_report.h"
#include "hooks/unknown_api.h"
#include "record/capture_writer.h"
#include "record/floors.h"
#include "record/stopwatch.h"
#include "record/timeline.h"
#include "stack/lang/googletest.h"
#include "stack/unwind.h"

#include <string.h>

static void open_capture(int driver_version, unsigned notes)
{
    static struct lock opening = LOCK_WITH_RANK(LOCK_SESSION);
    lock_take(&opening);
    if (state_phase() != PHASE_RUNNING) {
        if (log_has_stderr())
            log_write(STDERR_FILENO, settings.problems, strlen(settings.problems));
        exit_report_prepare();
        capture_open(settings.options.output, settings.rank);
        global_lock();
        capture->driver_version = (uint32_t)driver_version;
        capture->notes |= notes | (settings.framework_pools_off ? CAPTURE_NOTE_POOLS_OFF : 0);
        timeline_open();
        floors_open();
        stopwatch_open();
        driver_allow_context_shortcut(!state_exiting());
        timing_open();
        state_finish_starting();
        global_unlock();
    }
    lock_release(&opening);
}

/* Threads may run this side by side: it asks the loader, so none may wait for another. */
bool session_begin(void)
{
    state_begin_starting();
    if (state_phase() != PHASE_STARTING)
        return state_phase() == PHASE_RUNNING;
    startup_load();

    int version = 0;
    DRIVER(cuDriverGetVersion)(&version);
    submit_lock_init();
    order_start(version);
    googletest_find();

    unsigned notes = unwind_load() ? 0 : CAPTURE_NOTE_NO_LIBUNWIND;
    open_capture(version, settings.options.stack_depth ? notes : CAPTURE_NOTE_STACKS_OFF);
    if (driver_has_unknown_api())
        unknown_api_check_imports();
    return true;
}

void session_begin_unseen(void)
{
    capture_note_gap(CAPTURE_GAP_UNSEEN);
    state_set_exiting(true);
    open_capture(0, 0);
}
