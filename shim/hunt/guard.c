/* GPUSHIM_CHECK=guard. A block's padding is poison while the program holds it, and all of it is
 * while it does not, so any other byte there is a stray write. A free reads the padding and poisons
 * the rest; the block then rests in quarantine, and is read whole when it leaves. */
#include "hunt/ground.h"

#include "books.h"
#include "cache.h"
#include "capture.h"
#include "janitor.h"
#include "order.h"
#include "sites.h"
#include "table.h"

#include <stdlib.h>

/* Of each context. The latest block stays whatever its size. */
#define QUARANTINE_BYTES ((size_t)256 << 20)
enum {
    QUARANTINE_BLOCKS = 1024,
    MOST_LEAVING = 15, /* at one free; any further ones leave at the next */
};

static struct sweep sweep_for(const struct watch *watch)
{
    return (struct sweep){watch->address, watch->freed ? 0 : watch->size, watch->capacity, false,
                          ALL_WELL};
}

/* Needs the books. `launch` is the stack of the one just before, if it is to blame. */
static void judge(const struct watch *watch, const struct sweep *sweep, const uint32_t *launch)
{
    if (sweep->first_wrong == ALL_WELL)
        return;
    watch_report(
        (struct capture_finding){.fault = watch->freed ? CAPTURE_WRITE_AFTER_FREE : CAPTURE_OVERRUN,
                                 .stack = launch ? *launch : 0,
                                 .offset = sweep->first_wrong,
                                 .culprit = launch != NULL},
        watch);
}

/* Needs the books. One that was not read cannot be trusted to be poison. */
static void discharge(struct hunt_ground *ground, struct watch *watch, bool was_read)
{
    watch->block->memory.next = NULL;
    watch->block->memory.freed_at = cache_ticks;
    cache_put(&watch->block->memory, was_read);
    watch_drop(ground, watch);
}

bool guard_free(struct hunt_ground *ground, struct watch *watch, uint32_t stack)
{
    struct context *context = ground->context;
    struct sweep sweeps[1 + MOST_LEAVING] = {sweep_for(watch)};
    size_t count = 1;
    bool may_rest =
        order_allows(context) && (contexts_alive == 1 || order_others_are_idle(context));

    books_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, watch->address);
    bool rests = may_rest && block && block->memory.state == POOL_LIVE && block->memory.pool &&
                 block->memory.reusable && !block->shared;
    if (rests)
        ledger_claim(block);
    size_t bytes = ground->quarantined_bytes + watch->capacity, blocks = ground->quarantined_blocks;
    for (const struct watch *oldest = ground->quarantine;
         rests && oldest && count <= MOST_LEAVING &&
         (bytes > QUARANTINE_BYTES || blocks >= QUARANTINE_BLOCKS);
         bytes -= oldest->capacity, blocks--, oldest = oldest->next)
        sweeps[count++] = sweep_for(oldest);
    books_unlock();

    sweeps[0].poisons_all = rests;
    bool read = inspect_sweep(ground, sweeps, count, FOR_EVER);

    books_lock();
    if (read) {
        judge(watch, &sweeps[0], NULL);
        watch_settle(watch, true);
    }
    if (!rests || !read) {
        if (rests)
            ledger_revive(block);
        books_unlock();
        return false;
    }
    for (size_t i = 1; i < count; i++) {
        judge(ground->quarantine, &sweeps[i], NULL);
        discharge(ground, ground->quarantine, true);
    }
    capture->totals.waited_frees++;
    ledger_return(block);
    watch->block = block;
    watch_quarantine(ground, watch, stack);
    bool due = janitor_is_due(&context->pools[DEVICE_POOL]);
    books_unlock();
    janitor_ensure();
    if (due)
        janitor_tend(context, &context->pools[DEVICE_POOL], true);
    return true;
}

/* Reads the watches from `next` on. With the ground's lock held, none can leave its list. */
static bool survey_list(struct hunt_ground *ground, struct watch *next, const uint32_t *launch,
                        uint64_t deadline)
{
    struct sweep *sweeps = next ? malloc(MOST_SWEEPS * sizeof *sweeps) : NULL;
    bool read = !next || sweeps;
    while (next && read) {
        struct watch *watch = next;
        size_t count = 0;
        books_lock();
        for (; next && count < MOST_SWEEPS; next = next->next)
            sweeps[count++] = sweep_for(next);
        books_unlock();
        read = inspect_sweep(ground, sweeps, count, deadline);

        books_lock();
        for (size_t i = 0; read && i < count; i++, watch = watch->next)
            judge(watch, &sweeps[i], launch);
        books_unlock();
    }
    free(sweeps);
    return read;
}

static bool survey(struct hunt_ground *ground, enum occasion occasion, const uint32_t *launch)
{
    uint64_t deadline = clock_now() + PATIENCE;
    books_lock();
    struct watch *live = occasion == FOR_MEMORY ? NULL : ground->live;
    books_unlock();
    return survey_list(ground, live, launch, deadline) &&
           survey_list(ground, ground->quarantine, launch, deadline);
}

/* Needs the books. */
static void empty_quarantine(struct hunt_ground *ground, bool read)
{
    while (ground->quarantine) {
        if (!read)
            watch_unchecked(CAPTURE_UNCHECKED_BUSY, ground->quarantine->site);
        discharge(ground, ground->quarantine, read);
    }
}

bool guard_survey(struct context *context, enum occasion occasion, const uint32_t *launch)
{
    books_lock();
    struct hunt_ground *ground = context->id && context->hunt ? watch_ground(context) : NULL;
    books_unlock();
    if (!ground || order.exiting)
        return true;

    /* A free that holds the lock may be waiting for a kernel that waits for this thread. */
    struct timespec limit = {.tv_sec = time(NULL) + (time_t)(PATIENCE / SECOND) + 1};
    bool locked = !pthread_mutex_timedlock(&ground->lock, &limit);
    struct visit visit;
    bool read = false;
    if (locked && context->id == ground->id && context_visit(context, &visit)) {
        read = survey(ground, occasion, launch);
        context_leave(&visit);
    }
    books_lock();
    if (locked && (occasion == AT_EXIT || occasion == FOR_MEMORY))
        empty_quarantine(ground, read);
    if (occasion == AT_EXIT)
        watch_settle_all(ground, read);
    if (occasion == BEFORE_CONTEXT_END)
        ground->read_for_end = read;
    books_unlock();
    if (locked)
        pthread_mutex_unlock(&ground->lock);
    return read;
}

/* Reports a region that is not within a live block, and returns whether it is one. */
static bool strays(const struct call *call, const struct region *region)
{
    size_t span = region_span(region);
    if (!region->address || !span || region->on_host)
        return false;
    uint64_t base = allocation_base(region->address);
    books_lock();
    const struct block *block = base ? ledger_find(LEDGER_ADDRESSES, base) : NULL;
    struct capture_finding finding = {.fault = CAPTURE_COPY_OF_FREED, .length = span};
    const struct capture_site *site = NULL;
    if (block && block->site) {
        finding.offset = region->address - base;
        finding.size = block->memory.size;
        if (block->issued)
            finding.fault = CAPTURE_COPY_PAST_END;
        if (!block->issued || finding.offset >= finding.size ||
            span > finding.size - finding.offset)
            site = block->site;
    } else if (!base) {
        site = ledger_departed(region->address, &(bool){false});
    }
    if (site) {
        finding.site = capture_reference(site);
        finding.stack = sites_stack_reference(sites_stack(call->frame));
        watch_report(finding, base ? watch_find(base) : NULL);
    }
    books_unlock();
    return site != NULL;
}

void guard_explain_copy(const struct call *call, const struct transfer *transfer)
{
    if (!strays(call, &transfer->to))
        strays(call, &transfer->from);
}
