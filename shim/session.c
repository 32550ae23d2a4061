#include "session.h"

#include "books.h"
#include "capture.h"
#include "entry.h"
#include "exit_report.h"
#include "handlers.h"
#include "hunt/hunt.h"
#include "loader.h"
#include "order.h"
#include "say.h"
#include "settings.h"
#include "timeline.h"
#include "timing.h"
#include "unseen.h"
#include "unwind.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

_Atomic enum session_state session_state;
atomic_bool session_quick;
atomic_uint session_forks;
FROM_ASSEMBLY const void *_Atomic entry_context_target = entry_dispatch_context;

void session_allow_quick(void)
{
    session_quick = session_state == SESSION_RUNNING && !hunt_is_on();
}

/* Not to a later preload, which may call the stub back. */
static void shorten_context_stub(void)
{
    const void *own = driver_own(ROW_cuCtxGetCurrent);
    if (own && own == driver_next[ROW_cuCtxGetCurrent] && !order.exiting)
        entry_context_target = own;
}

static void open_capture(int driver_version, unsigned notes)
{
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&opening);
    if (session_state != SESSION_RUNNING) {
        if (say_has_stderr())
            say_bytes(STDERR_FILENO, settings.problems, strlen(settings.problems));
        exit_report_prepare();
        capture_open(settings.options.output, settings.rank);
        books_lock();
        capture->driver_version = (uint32_t)driver_version;
        capture->notes |= notes;
        timeline_open();
        shorten_context_stub();
        bool timed = timing_open();
        session_state = SESSION_RUNNING;
        if (!timed)
            session_allow_quick();
        books_unlock();
    }
    pthread_mutex_unlock(&opening);
}

/* Threads may run this side by side: it asks the loader, so none may wait for another. */
bool session_begin(void)
{
    enum session_state idle = SESSION_IDLE;
    atomic_compare_exchange_strong(&session_state, &idle, SESSION_STARTING);
    if (session_state != SESSION_STARTING)
        return session_state == SESSION_RUNNING;
    session_load();

    int version = 0;
    DRIVER(cuDriverGetVersion)(&version);
    gate_start();
    order_start(version);

    unsigned notes = unwind_load() ? 0 : CAPTURE_NOTE_NO_LIBUNWIND;
    open_capture(version, settings.options.stack_depth ? notes : CAPTURE_NOTE_STACKS_OFF);
    return true;
}

CUresult on_init(const struct call *call)
{
    CUresult result = call_forward(call);
    books_lock();
    capture->init_code = result;
    capture->notes &= ~CAPTURE_NOTE_INIT_FAILED;
    capture->notes |= result ? CAPTURE_NOTE_INIT_FAILED : 0;
    books_unlock();
    return result;
}

/* A child made by a bare system call has run no fork handler. */
static bool is_recording(void)
{
    return session_state == SESSION_RUNNING && capture->pid == (uint32_t)getpid();
}

/* Registered after the driver's own handler, so it runs before the driver is torn down. */
static void before_teardown(void)
{
    if (!is_recording())
        return;
    if (call_inside) { /* exit from a signal handler: this thread may hold any lock */
        order.closures++;
        order.exiting = true;
        return;
    }
    entry_context_target = entry_dispatch_context; /* for hook_late.c */
    call_inside = true;
    order_exit();
    call_inside = false;
}

void session_watch_exit(void)
{
    static atomic_bool watching;
    if (!watching && !atomic_exchange(&watching, true) && atexit(before_teardown) != 0)
        watching = false;
}

/* The driver can still be asked here, and every destructor of the program itself has run. */
__attribute__((destructor)) static void look_for_unseen_use(void)
{
    if (call_inside)
        return;
    call_inside = true;
    if (is_recording() && unseen_bypass(NULL))
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    if (session_state == SESSION_IDLE &&
        (unseen_init() || capture->gaps & CAPTURE_GAP_BYPASSED || unseen_bypass(NULL))) {
        capture_note_gap(CAPTURE_GAP_UNSEEN);
        order.exiting = true;
        open_capture(0, 0);
    }
    call_inside = false;
}

/* Registered before the C library registers the destructors, so it runs after them. */
static void after_everything(int status, void *unused)
{
    (void)unused;
    if (!is_recording())
        return;
    bool leaked = exit_report(status, call_inside);
    /* From a handler, glibc's exit runs the remaining ones and flushes stdio. */
    if (leaked && (status & 0xff) == 0 && settings.options.leak_exitcode)
        exit((int)settings.options.leak_exitcode);
}

static void in_parent(void)
{
    session_forks++;
    loader_after_fork(false);
}

static void in_child(void)
{
    loader_after_fork(true);
    session_quick = false;
    if (session_state != SESSION_IDLE)
        session_state = SESSION_DETACHED;
    books_reset();
}

static void load(void)
{
    say_init();
    settings_load();
    pthread_atfork(loader_before_fork, in_parent, in_child);
    on_exit(after_everything, NULL);
    timing_load();
}

__attribute__((constructor)) void session_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}
