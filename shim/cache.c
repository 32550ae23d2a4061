#include "cache.h"

#include "books.h"
#include "capture.h"
#include "clear.h"
#include "clock.h"
#include "gate.h"
#include "janitor.h"
#include "ledger.h"
#include "order.h"
#include "say.h"
#include "settings.h"
#include "timeline.h"

#include <assert.h>

#define GLANCE (200 * MICROSECOND)
#define PATIENCE_SECONDS 60

enum {
    MAX_IDLE_TICKS = 10 * JANITOR_TICKS_PER_SECOND,
    RESERVE_SHARE = 50, /* 2% of the device stays free for those who cannot ask us for it */
    CLEARINGS_WORTH_A_LOAD = 512, /* in a shorter run, batches would not earn their misses */
};

static uint16_t ticks;

#ifdef NDEBUG
static void check_pools(void)
{
}
#else
static void check_pools(void)
{
    enum {
        MOST = 64
    };
    static unsigned calls;
    if (++calls > 4096 && calls % 4096)
        return;
    FOR_EACH_CONTEXT (context) {
        for (int i = DEVICE_POOL; context->id && i <= FIRST_PINNED_POOL; i++) {
            struct pool *sharers[MOST];
            size_t count = 0;
            FOR_EACH_CONTEXT (other) {
                for (int j = 0; j < CONTEXT_POOLS && count < MOST; j++) {
                    if (other->pools[j].budget == context->pools[i].budget)
                        sharers[count++] = &other->pools[j];
                }
            }
            const char *broken = count < MOST ? pool_check(sharers, count) : NULL;
            if (broken)
                say("pool_check: %s", broken);
            assert(!broken);
        }
    }
}
#endif

void cache_put(struct pool_block *batch, bool safe)
{
    assert(books_held());
    for (struct pool_block *memory = batch, *next; memory; memory = next) {
        next = memory->next;
        memory->reusable &= safe;
        if (memory->pool)
            pool_put(memory, ticks);
        else
            ledger_drop(block_of(memory)); /* its context ended meanwhile */
    }
    check_pools();
}

static CUresult free_in_driver(uint64_t address, bool pinned)
{
    return context_note_result(pinned ? DRIVER(cuMemFreeHost)((void *)address)
                                      : DRIVER(cuMemFree_v2)(address));
}

/* Needs the books, and lets go of them for each real free. A block that the driver does not take
 * stays in the cache, out of use, for the next eviction. */
static void evict(struct context *context, struct pool *pool, struct pool_eviction eviction)
{
    struct pool_block *batch = pool_evict(pool, eviction);
    struct device *device = context->device;
    CUcontext handle = context->handle;
    device->in_transit++;
    for (struct pool_block *memory = batch, *next; memory; memory = next) {
        next = memory->next;
        memory->next = NULL;
        CUresult result = CUDA_ERROR_NOT_PERMITTED;
        bool wanted = memory->pool && !order.exiting;
        if (wanted && memory->dirty && memory->page)
            pool_taint(pool);
        books_unlock();
        struct visit visit;
        if (wanted && context_enter(handle, &visit)) {
            CUstreamCaptureMode mode = context_relax();
            result = free_in_driver(memory->address, !cache_is_device_pool(context, pool));
            context_unrelax(mode);
            context_leave(&visit);
        }
        books_lock();
        if (result)
            cache_put(memory, false);
        else
            ledger_drop(block_of(memory));
    }
    device->in_transit--;
}

static bool is_usable(const struct context *context, int ordinal)
{
    return context->id && !context->dead && !order.exiting &&
           (ordinal == ANY_DEVICE || context->device->ordinal == ordinal);
}

static bool has_victims(const struct context *context, struct pool_eviction eviction)
{
    for (int i = 0; i < CONTEXT_POOLS; i++) {
        if (pool_has_victims(&context->pools[i], eviction))
            return true;
    }
    return false;
}

bool cache_holds_any(int ordinal)
{
    assert(books_held());
    FOR_EACH_CONTEXT (context) {
        if (is_usable(context, ordinal) &&
            (context->device->in_transit ||
             has_victims(context, (struct pool_eviction){.everything = true})))
            return true;
    }
    return false;
}

static void measure(struct device *device)
{
    size_t free, total;
    if (context_note_result(DRIVER(cuMemGetInfo_v2)(&free, &total)) != CUDA_SUCCESS)
        return;
    books_lock();
    size_t available = device->budget.held + free, reserve = total / RESERVE_SHARE;
    device->budget.held_limit = available > reserve ? available - reserve : 0;
    books_unlock();
}

static bool would_evict(const struct context *context, struct pool_eviction eviction)
{
    books_lock();
    bool any = is_usable(context, ANY_DEVICE) && has_victims(context, eviction);
    books_unlock();
    return any;
}

static void evict_from_all(struct context *context, struct pool_eviction eviction)
{
    books_lock();
    for (int i = 0; i < CONTEXT_POOLS; i++)
        evict(context, &context->pools[i], eviction);
    books_unlock();
}

/* The gate is closed, which also keeps the hooks from ending the context. */
static bool enter(const struct context *context, int ordinal, struct visit *visit)
{
    return is_usable(context, ordinal) && context_id(context->handle) == context->id &&
           context_enter(context->handle, visit);
}

/* Pinned memory is mapped in every context, as is a peer's, so their frees may wait for all. */
static bool frees_wait_for_others(const struct context *context, struct pool_eviction eviction)
{
    books_lock();
    bool shared = order.stopped;
    for (int i = FIRST_PINNED_POOL; i < CONTEXT_POOLS; i++)
        shared |= pool_has_victims(&context->pools[i], eviction);
    books_unlock();
    return shared;
}

static bool others_are_idle(const struct context *context, uint64_t deadline)
{
    bool idle = true;
    FOR_EACH_CONTEXT (other) {
        struct visit visit;
        if (idle && other != context && enter(other, ANY_DEVICE, &visit)) {
            idle = order_await_idle(other, deadline);
            context_leave(&visit);
        }
    }
    return idle;
}

/* The gate is closed and the context is current. */
static void evict_if_idle(struct context *context, struct pool_eviction eviction, uint64_t deadline)
{
    if (would_evict(context, eviction) && order_await_idle(context, deadline) &&
        (!frees_wait_for_others(context, eviction) || others_are_idle(context, deadline)))
        evict_from_all(context, eviction);
}

SLOW bool cache_trim(struct context *context)
{
    struct pool_eviction eviction = {.everything = order.stopped};
    uint64_t deadline = clock_now() + GLANCE;
    struct visit visit;
    if (would_evict(context, eviction) && gate_close(deadline)) {
        if (enter(context, ANY_DEVICE, &visit)) {
            evict_if_idle(context, eviction, deadline);
            context_leave(&visit);
        }
        gate_open();
    }
    return !would_evict(context, eviction);
}

void cache_check_room(struct context *context)
{
    measure(context->device);
    cache_trim(context);
}

/* Each try waits for the GPU, so they get rarer. */
bool cache_note_clearing(struct context *context, const struct pool *pool)
{
    /* Nsight Compute picks and replays kernels by their number, which ours would shift. */
    if (pool->defers || pool->zeros != POOL_ZEROS_LIKE_DRIVER || !clear_image_size ||
        settings.under_ncu)
        return false;
    uint64_t count = ++context->clearings;
    bool has_room = pool->budget->held + POOL_PAGE <= pool->budget->held_limit;
    return count >= CLEARINGS_WORTH_A_LOAD && !(count & (count - 1)) && has_room;
}

/* Loading a module waits for the context as a real free does, and so takes the same care. */
SLOW void cache_start_deferring(struct context *context)
{
    uint64_t deadline = clock_now() + GLANCE;
    struct visit visit;
    if (!gate_close(deadline))
        return;
    if (enter(context, ANY_DEVICE, &visit)) {
        bool loaded = order_await_idle(context, deadline) && others_are_idle(context, deadline) &&
                      order_load_kernel(context);
        context_leave(&visit);
        books_lock();
        context->pools[DEVICE_POOL].defers |= loaded;
        books_unlock();
    }
    gate_open();
}

static _Atomic uint64_t copies; /* made while there were several contexts */

void cache_note_copy(void)
{
    if (contexts_alive > 1)
        copies++;
}

SLOW bool cache_fears_foreign_copy(struct context *context)
{
    uint64_t made = copies, deadline = clock_now() + GLANCE;
    if (made == context->copies_outwaited)
        return false;
    if (!gate_close(deadline))
        return true;
    bool idle = others_are_idle(context, deadline);
    if (idle)
        context->copies_outwaited = made;
    gate_open();
    return !idle;
}

bool cache_could_supply(const struct device *device, size_t size)
{
    books_lock();
    const struct pool_budget *budget = &device->budget;
    size_t spare = budget->releasable + budget->held - budget->live, free, total;
    books_unlock();
    return order.exiting || DRIVER(cuMemGetInfo_v2)(&free, &total) || size <= free + spare;
}

void cache_sweep(void)
{
    books_lock();
    struct pool_eviction eviction = {order.stopped, ++ticks, MAX_IDLE_TICKS};
    timeline_advance(clock_now());
    books_unlock();
    if (order.exiting || !gate_close(clock_now() + GLANCE))
        return;
    context_relax(); /* for good: this is the library's own thread */
    FOR_EACH_CONTEXT (context) {
        struct visit visit;
        if (!enter(context, ANY_DEVICE, &visit))
            continue;
        measure(context->device);
        evict_if_idle(context, eviction, clock_now() + GLANCE);
        context_leave(&visit);
    }
    gate_open();
}

static void empty_behind_gate(int ordinal, uint64_t deadline)
{
    struct pool_eviction eviction = {.everything = true};
    FOR_EACH_CONTEXT (context) {
        struct visit visit;
        if (!enter(context, ordinal, &visit))
            continue;
        /* No event can be recorded beside a capture, but a real free can be made. */
        if (order.captures)
            evict_from_all(context, eviction);
        else
            evict_if_idle(context, eviction, deadline);
        context_leave(&visit);
    }
}

static bool still_holds_any(int ordinal)
{
    books_lock();
    bool any = cache_holds_any(ordinal);
    books_unlock();
    return any;
}

void cache_empty(int ordinal)
{
    books_lock();
    capture->totals.cache_flushes += cache_holds_any(ordinal);
    books_unlock();

    /* The running work may need another thread to submit more, so the gate is open while it runs.
     * But other threads may also keep the device busy for ever, so they are held back for twice as
     * long whenever the last time was too short. */
    uint64_t give_up = clock_now() + PATIENCE_SECONDS * SECOND, hold = MILLISECOND;
    while (still_holds_any(ordinal)) {
        uint64_t now = clock_now(), deadline = now + hold < give_up ? now + hold : give_up;
        if (now >= give_up) {
            say("out of memory, and the cache cannot be emptied: the GPU has been busy for %d s, "
                "perhaps with a kernel that waits for the host (GPUSHIM_POOL=off avoids this)",
                PATIENCE_SECONDS);
            return;
        }
        if (gate_close(deadline)) {
            empty_behind_gate(ordinal, deadline);
            gate_open();
        }
        hold *= clock_now() >= deadline ? 2 : 1;
        if (still_holds_any(ordinal))
            clock_sleep(MILLISECOND);
    }
}
