#include "cache/idle_trim.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/sizes.h"
#include "base/state.h"
#include "cache/cache.h"
#include "cache/evict.h"
#include "cache/order.h"
#include "cache/submit_lock.h"
#include "driver/nvml.h"
#include "record/timeline.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

/* A new process shows in NVML 90 ms before it can allocate. */
#define TICK (SECOND / POOL_TICKS_PER_SECOND)
#define DRIVERS_OWN(total) ((32 << 20) + (total) / 512) /* in no process's count */
#define BETWEEN_BATCHES (100 * MICROSECOND)

enum {
    TICKS_PER_SLOW_TICK = 10,
    QUIET_TICKS = 2 * POOL_TICKS_PER_SECOND, /* a loop may have all its blocks live for long */
};

static atomic_bool running;

/* On an integrated GPU malloc competes for the memory, and could not make the cache release it. */
static bool could_use_more(const struct device *device)
{
    global_lock();
    bool wants = device->budget.wants_more && device->budget.cache_limit == POOL_AUTO_LIMIT &&
                 device->frees_async && !device->integrated;
    global_unlock();
    return wants;
}

/* NVML may not list the processes of other containers, but their memory shows. Our own can change
 * between the questions, so the device's is asked for on both sides. */
static void look_at_device(struct device *device, bool slow_tick)
{
    bool asks = could_use_more(device);
    size_t before = asks || slow_tick ? evict_measure(device) : SIZE_MAX;
    if (!asks)
        return;
    uint64_t ours;
    bool sole = nvml_processes(device->ordinal, &ours) == 1 && ours != NVML_UNKNOWN;
    size_t after = evict_measure(device), used = smaller(before, after);
    global_lock();
    device->budget.alone = sole && used < ours + DRIVERS_OWN(device->budget.total);
    global_unlock();
}

/* Beside a running kernel our clearing could stall, and delay the program's work behind it. */
static bool clear_if_idle(struct context *context, struct pool *pool)
{
    global_lock();
    bool overdue = pool_clearing_is_overdue(pool, cache_now());
    global_unlock();
    if (!overdue || !order_lock_submits_if_idle(context, false))
        return false;
    bool started = cache_clear(context, pool);
    submit_unlock_exclusive();
    return started;
}

/* Returns whether it got something done, so that there may be more. */
static bool trim_context(struct context *context)
{
    bool progress = false;
    if (!evict_finish(context, false))
        return false;
    for (struct pool *pool = context->pools; pool < context->pools + CONTEXT_POOLS; pool++) {
        cache_finish_clearing(context, pool, false);
        progress |= evict_some(context, pool) || clear_if_idle(context, pool);
    }
    evict_finish(context, false);
    return progress;
}

static bool trim_all(bool tick, bool slow_tick)
{
    bool progress = false;
    for (int i = 0; tick && !state_exiting() && i < MAX_DEVICES; i++) {
        if (could_use_more(context_device(i)))
            nvml_open_device(i);
    }
    if (state_exiting() || !contexts_try_lock_shared())
        return false;
    FOR_EACH_CONTEXT (context) {
        struct visit visit;
        if (!context_visit(context, &visit))
            continue;
        if (tick)
            look_at_device(context->device, slow_tick);
        progress |= trim_context(context);
        context_leave(&visit);
    }
    contexts_unlock();
    return progress;
}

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

/* Returns whether the thread ends. It alone would notice a new process on the device, so the cache
 * then returns to its allowance. */
static bool try_to_end(bool must, unsigned ticks)
{
    global_lock();
    bool ends = must || state_exiting() ||
                (ticks > QUIET_TICKS && cache_ticks_since_free() > QUIET_TICKS &&
                 !evict_has_work(ANY_DEVICE));
    for (int i = 0; ends && i < MAX_DEVICES; i++) {
        struct pool_budget *budget = &context_device(i)->budget;
        budget->alone &= budget->cache_limit != POOL_AUTO_LIMIT;
        budget->wants_more = false;
    }
    running = !ends;
    global_unlock();
    return ends;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "gpushim-trim");
    struct thread *thread = thread_register();
    uint64_t last_tick = clock_now();
    bool progress = false;
    for (unsigned ticks = 0; thread;) {
        clock_sleep(progress ? BETWEEN_BATCHES : TICK);
        uint64_t now = clock_now();
        bool tick = now - last_tick >= TICK;
        bool slow_tick = tick && ++ticks % TICKS_PER_SLOW_TICK == 0;
        state_set_inside(true);
        if (tick) {
            last_tick = now;
            global_lock();
            cache_tick();
            timeline_advance(now);
            global_unlock();
        }
        thread_toggle_own_calls(thread);
        progress = trim_all(tick, slow_tick);
        thread_toggle_own_calls(thread);
        state_set_inside(false);
        if (slow_tick && try_to_end(is_last_thread(), ticks))
            return unused;
    }
    try_to_end(true, 0);
    return unused;
}

SLOW static void start(void)
{
    if (!atomic_exchange(&running, true) && !background_start(run))
        running = false;
}

void idle_trim_start(void)
{
    if (SELDOM(!atomic_load_explicit(&running, memory_order_relaxed)))
        start();
}
