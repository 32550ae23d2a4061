#include "janitor.h"

#include "background.h"
#include "books.h"
#include "cache.h"
#include "call.h"
#include "clock.h"
#include "gate.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

bool janitor_running;

/* After main has called pthread_exit, the process lives until its last thread ends. Neither call
 * opens a descriptor, which could take a number that the program is about to count on. */
static bool is_last_thread(void)
{
    enum {
        DOTS = 2,
        MAIN_AND_THIS = 2
    };
    char byte;
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink <= DOTS + MAIN_AND_THIS &&
           readlink("/proc/self/exe", &byte, 1) < 0 && errno == ENOENT;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "gpushim-janitor");
    struct thread *thread = gate_thread();
    for (bool needed = true; needed;) {
        clock_sleep(SECOND / JANITOR_TICKS_PER_SECOND);
        if (thread) {
            call_inside = true;
            gate_toggle_errand(thread);
            cache_sweep();
            gate_toggle_errand(thread);
            call_inside = false;
        }
        needed = thread && !is_last_thread();
        books_lock();
        janitor_running = needed = needed && cache_holds_any(ANY_DEVICE);
        books_unlock();
    }
    return unused;
}

SLOW void janitor_start(void)
{
    janitor_running = true;
    books_unlock();
    bool started = background_start(run);
    books_lock();
    if (!started)
        janitor_running = false;
}
