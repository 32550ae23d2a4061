#include "janitor.h"

#include "background.h"
#include "books.h"
#include "cache.h"
#include "call.h"
#include "clock.h"
#include "evict.h"
#include "order.h"
#include "sharing.h"
#include "stopwatch.h"
#include "timeline.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

/* A new process shows in NVML 90 ms before it can allocate. */
#define TICK (SECOND / POOL_TICKS_PER_SECOND)
#define DRIVERS_OWN(total) ((32 << 20) + (total) / 512) /* no process's; less than a context */
#define BETWEEN_BATCHES (100 * MICROSECOND)

enum {
    TICKS_PER_SLOW_TICK = 10,
    QUIET_TICKS = 2 * POOL_TICKS_PER_SECOND, /* a loop may have all its blocks live for long */
};

atomic_bool janitor_running;

static bool should_clear(const struct pool *pool)
{
    return pool_clearing_is_due(pool) || pool_clearing_is_overdue(pool, cache_ticks);
}

bool janitor_is_due(const struct pool *pool)
{
    return (pool->dirty_blocks && should_clear(pool)) || pool_has_victims(pool, evict_due());
}

__attribute__((noinline)) void janitor_tend(struct context *context, struct pool *pool,
                                            bool after_free)
{
    struct visit visit;
    stopwatch_start();
    if (order.exiting || !order_hold_contexts(false))
        return;
    if (context_visit(context, &visit)) {
        bool evicted = false;
        while (evict_some(context, pool))
            evicted = true;
        /* Behind barriers the host could run ahead, and leave ever more to be released. */
        if (evicted)
            evict_finish(context, after_free && order.barriers);
        books_lock();
        bool clears = after_free && should_clear(pool);
        books_unlock();
        if (clears)
            cache_clear(context, pool);
        context_leave(&visit);
    }
    order_release_contexts();
}

/* On an integrated GPU malloc competes for the memory, and cannot make the cache give way. */
static bool wants_to_be_alone(const struct device *device)
{
    books_lock();
    bool wants = device->budget.wants_more && device->budget.cache_limit == POOL_AUTO_LIMIT &&
                 device->frees_async && !device->integrated;
    books_unlock();
    return wants;
}

/* NVML may not list the processes of other containers, but their memory shows. Our own can change
 * between the questions, so the device's is asked for on both sides. */
static void look_at_device(struct device *device, bool slow_tick)
{
    bool asks = wants_to_be_alone(device);
    size_t before = asks || slow_tick ? evict_measure(device) : SIZE_MAX;
    if (!asks)
        return;
    size_t ours = sharing_sole_use(device->ordinal);
    size_t after = evict_measure(device), used = before < after ? before : after;
    books_lock();
    device->budget.alone = ours && used < ours + DRIVERS_OWN(device->budget.total);
    books_unlock();
}

/* Work of ours could be stuck beside a running kernel, and hold up the program's behind it. */
static bool clear_if_idle(struct context *context, struct pool *pool)
{
    books_lock();
    bool overdue = pool_clearing_is_overdue(pool, cache_ticks);
    books_unlock();
    if (!overdue || !cache_close_gate_if_idle(context, false))
        return false;
    bool started = cache_clear(context, pool);
    gate_open();
    return started;
}

/* Returns whether it got something done, so that there may be more. */
static bool sweep(struct context *context)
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

static bool sweep_all(bool tick, bool slow_tick)
{
    bool progress = false;
    for (int i = 0; tick && !order.exiting && i < MAX_DEVICES; i++) {
        if (wants_to_be_alone(context_device(i)))
            sharing_prepare(i);
    }
    if (order.exiting || !order_hold_contexts(false))
        return false;
    FOR_EACH_CONTEXT (context) {
        struct visit visit;
        if (!context_visit(context, &visit))
            continue;
        if (tick)
            look_at_device(context->device, slow_tick);
        progress |= sweep(context);
        context_leave(&visit);
    }
    order_release_contexts();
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

/* Without this thread nobody would notice a newcomer. */
static bool retire(bool must)
{
    books_lock();
    bool retires =
        must || order.exiting ||
        ((uint16_t)(cache_ticks - cache_last_free) > QUIET_TICKS && !evict_has_work(ANY_DEVICE));
    for (int i = 0; retires && i < MAX_DEVICES; i++) {
        struct pool_budget *budget = &context_device(i)->budget;
        budget->alone &= budget->cache_limit != POOL_AUTO_LIMIT;
        budget->wants_more = false;
    }
    janitor_running = !retires;
    books_unlock();
    return retires;
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "gpushim-janitor");
    struct thread *thread = gate_thread();
    uint64_t last_tick = clock_now();
    bool progress = false;
    books_lock();
    cache_last_free = cache_ticks;
    books_unlock();
    for (unsigned ticks = 0; thread;) {
        clock_sleep(progress ? BETWEEN_BATCHES : TICK);
        uint64_t now = clock_now();
        bool tick = now - last_tick >= TICK;
        bool slow_tick = tick && ++ticks % TICKS_PER_SLOW_TICK == 0;
        call_inside = true;
        if (tick) {
            last_tick = now;
            books_lock();
            cache_ticks++;
            timeline_advance(now);
            books_unlock();
        }
        gate_toggle_errand(thread);
        progress = sweep_all(tick, slow_tick);
        gate_toggle_errand(thread);
        call_inside = false;
        if (slow_tick && retire(is_last_thread()))
            return unused;
    }
    retire(true);
    return unused;
}

void janitor_start(void)
{
    if (!atomic_exchange(&janitor_running, true) && !background_start(run))
        janitor_running = false;
}
