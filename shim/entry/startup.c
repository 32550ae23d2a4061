#include "entry/startup.h"

#include "base/loader.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/state.h"
#include "check/check.h"
#include "cupti/timing.h"
#include "entry/sudden_exit.h"
#include "exit/exit_report.h"
#include "record/capture_writer.h"

#include <pthread.h>
#include <stdlib.h>

/* Registered before the C library registers the destructors, so it runs after them. */
static void after_everything(int status, void *unused)
{
    (void)unused;
    if (!capture_is_ours())
        return;
    int chosen = exit_report(status, EXIT_ORDERLY);
    /* From a handler, glibc's exit runs the remaining ones and flushes stdio. */
    if (chosen != status)
        exit(chosen);
}

static void in_parent(void)
{
    state_after_fork(false);
    loader_after_fork(false);
}

static void in_child(void)
{
    loader_after_fork(true);
    state_after_fork(true);
    global_reset();
}

static void load(void)
{
    log_init();
    settings_load();
    pthread_atfork(loader_before_fork, in_parent, in_child);
    on_exit(after_everything, NULL);
    sudden_exit_load();
    check_load();
    timing_load();
}

__attribute__((constructor)) void startup_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}
