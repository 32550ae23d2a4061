/* These may be called where almost nothing is safe. So they make no call to the driver, the loader,
 * malloc or stdio, and in a process that is not recording they write no memory. */
#include "entry/sudden_exit.h"

#include "base/hints.h"
#include "base/loader.h"
#include "exit/exit_report.h"
#include "record/capture_writer.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT_AS(target) __attribute__((alias(target), visibility("default")))

typedef void ender(int status);

static ender *next_exit, *next_quick_exit;
static THREAD_LOCAL int quick_status;

/* Crash handlers run there, and it may be too small for a report. */
static bool on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

static int finish(int status)
{
    return capture_is_ours() && !on_signal_stack() ? exit_report(status, EXIT_SUDDEN) : status;
}

_Noreturn static void hook_exit(int status)
{
    status = finish(status);
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}
EXPORT_AS("hook_exit") void _exit(int status);
EXPORT_AS("hook_exit") void _Exit(int status);

/* Registered before the program's handlers, so it runs after them. */
static void after_quick_handlers(void)
{
    int status = finish(quick_status);
    if (status != quick_status)
        hook_exit(status);
}

_Noreturn static void hook_quick_exit(int status)
{
    quick_status = status;
    if (!next_quick_exit) /* called by a constructor that ran before ours */
        sudden_exit_load();
    next_quick_exit(status);
    __builtin_unreachable();
}
EXPORT_AS("hook_quick_exit") void quick_exit(int status);

void sudden_exit_load(void)
{
    next_exit = loader_dlsym(RTLD_NEXT, "_exit");
    next_quick_exit = loader_dlsym(RTLD_NEXT, "quick_exit");
    at_quick_exit(after_quick_handlers);
}
