#include "cache/suspend.h"

#include "base/lock.h"
#include "record/capture_writer.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static struct {
    atomic_uint count;
    atomic_bool for_good, for_safety;
} suspension;

bool suspend_is_on(void)
{
    return suspension.count;
}

void suspend_begin(void)
{
    suspension.count++;
}

void suspend_end(void)
{
    suspension.count--;
}

static void stop(const char *reason)
{
    global_lock();
    if (!suspension.for_good) {
        snprintf(capture->pool_reason, sizeof capture->pool_reason, "%s", reason);
        capture->wait = CAPTURE_WAIT_HOST;
        suspend_begin();
        suspension.for_good = true;
    }
    global_unlock();
}

void suspend_for_good(const char *reason, ...)
{
    char text[sizeof capture->pool_reason];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    suspension.for_safety = true;
    stop(text);
}

void suspend_by_option(void)
{
    stop("GPUSHIM_POOL is off");
}

bool suspend_is_for_good(void)
{
    return suspension.for_good;
}

bool suspend_is_for_safety(void)
{
    return suspension.for_safety;
}
