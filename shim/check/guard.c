#include "check/guard.h"

#include "base/clock.h"
#include "base/state.h"
#include "cache/cache.h"
#include "cache/idle_trim.h"
#include "cache/order.h"
#include "cache/trim.h"
#include "check/findings.h"
#include "check/inspect.h"
#include "record/capture_writer.h"
#include "stack/stacks.h"

#include <assert.h>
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
                          NONE_WRONG};
}

/* Needs the global lock. `launch` is the stack of the launch to blame, or NULL. */
static void judge(const struct watch *watch, const struct sweep *sweep, const uint32_t *launch)
{
    if (sweep->first_wrong == NONE_WRONG)
        return;
    watch_report(
        (struct capture_finding){.bug = watch->freed ? CAPTURE_WRITE_AFTER_FREE : CAPTURE_OVERRUN,
                                 .stack = launch ? *launch : 0,
                                 .offset = sweep->first_wrong,
                                 .culprit = launch != NULL},
        watch);
}

/* Needs the global lock. One that was not read cannot be trusted to be poison. */
static void leave_quarantine(struct watch_list *list, struct watch *watch, bool was_read)
{
    cache_put_freed(&watch->block->memory, was_read);
    watch_drop(list, watch);
}

bool guard_free(struct watch_list *list, struct watch *watch, uint32_t stack)
{
    assert(lock_held(LOCK_WATCH_LIST));
    struct context *context = list->context;
    struct sweep sweeps[1 + MOST_LEAVING] = {sweep_for(watch)};
    size_t count = 1;
    bool may_quarantine =
        cache_serves(context) && (contexts_count() == 1 || order_others_are_idle(context));

    global_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, watch->address);
    bool quarantines = may_quarantine && block && block->memory.state == POOL_LIVE &&
                       block->memory.pool && block->memory.reusable && !block->shared;
    if (quarantines)
        ledger_claim(block);
    size_t bytes = list->quarantined_bytes + watch->capacity, blocks = list->quarantined_blocks;
    for (const struct watch *oldest = list->quarantine;
         quarantines && oldest && count <= MOST_LEAVING &&
         (bytes > QUARANTINE_BYTES || blocks >= QUARANTINE_BLOCKS);
         bytes -= oldest->capacity, blocks--, oldest = oldest->next)
        sweeps[count++] = sweep_for(oldest);
    global_unlock();

    sweeps[0].poisons_all = quarantines;
    bool read = inspect_sweep(list, sweeps, count, NO_DEADLINE);

    global_lock();
    if (read) {
        judge(watch, &sweeps[0], NULL);
        watch_settle(watch, true);
    }
    if (!quarantines || !read) {
        if (quarantines)
            ledger_revive(block);
        global_unlock();
        return false;
    }
    for (size_t i = 1; i < count; i++) {
        judge(list->quarantine, &sweeps[i], NULL);
        leave_quarantine(list, list->quarantine, true);
    }
    capture->totals.waited_frees++;
    ledger_note_free(block);
    watch->block = block;
    watch_quarantine(list, watch, stack);
    bool due = trim_is_due(&context->pools[DEVICE_POOL]);
    global_unlock();
    idle_trim_start();
    if (due)
        trim_pool(context, &context->pools[DEVICE_POOL], true);
    return true;
}

/* Reads the watches from `next` on. With the list's lock held, none can leave its list. */
static bool read_list(struct watch_list *list, struct watch *next, const uint32_t *launch,
                      uint64_t deadline)
{
    struct sweep *sweeps = next ? malloc(MOST_SWEEPS * sizeof *sweeps) : NULL;
    bool read = !next || sweeps;
    while (next && read) {
        struct watch *watch = next;
        size_t count = 0;
        global_lock();
        for (; next && count < MOST_SWEEPS; next = next->next)
            sweeps[count++] = sweep_for(next);
        global_unlock();
        read = inspect_sweep(list, sweeps, count, deadline);

        global_lock();
        for (size_t i = 0; read && i < count; i++, watch = watch->next)
            judge(watch, &sweeps[i], launch);
        global_unlock();
    }
    free(sweeps);
    return read;
}

static bool read_lists(struct watch_list *list, enum occasion occasion, const uint32_t *launch)
{
    uint64_t deadline = clock_now() + WAIT_LIMIT;
    global_lock();
    struct watch *live = occasion == FOR_MEMORY ? NULL : list->live;
    global_unlock();
    return read_list(list, live, launch, deadline) &&
           read_list(list, list->quarantine, launch, deadline);
}

/* Needs the global lock. */
static void empty_quarantine(struct watch_list *list, bool read)
{
    while (list->quarantine) {
        if (!read)
            findings_unchecked(CAPTURE_UNCHECKED_BUSY, list->quarantine->site);
        leave_quarantine(list, list->quarantine, read);
    }
}

bool guard_read_all(struct context *context, enum occasion occasion, const uint32_t *launch)
{
    global_lock();
    struct watch_list *list = context->id && context->watch_list ? watch_list_of(context) : NULL;
    global_unlock();
    if (!list || state_exiting())
        return true;

    /* A free that holds the lock may be waiting for a kernel that waits for this thread. */
    bool locked = lock_take_within(&list->lock, WAIT_LIMIT + SECOND);
    struct visit visit;
    bool read = false;
    if (locked && context->id == list->id && context_visit(context, &visit)) {
        read = read_lists(list, occasion, launch);
        context_leave(&visit);
    }
    global_lock();
    if (locked && (occasion == AT_EXIT || occasion == FOR_MEMORY))
        empty_quarantine(list, read);
    if (occasion == AT_EXIT)
        watch_settle_all(list, read);
    if (occasion == BEFORE_CONTEXT_END)
        list->read_for_end = read;
    global_unlock();
    if (locked)
        lock_release(&list->lock);
    return read;
}

/* Reports a region that is not within a live block, and returns whether it is one. */
static bool report_if_out_of_bounds(const struct stack *stack, const struct region *region)
{
    size_t span = region_span(region);
    if (!region->address || !span || region->on_host)
        return false;
    uint64_t base = driver_allocation_base(region->address);
    global_lock();
    const struct block *block = base ? ledger_find(LEDGER_ADDRESSES, base) : NULL;
    struct capture_finding finding = {.bug = CAPTURE_COPY_OF_FREED, .length = span};
    const struct capture_site *site = NULL;
    if (block && block->site) {
        finding.offset = region->address - base;
        finding.size = block->memory.size;
        if (block->issued)
            finding.bug = CAPTURE_COPY_PAST_END;
        if (!block->issued || finding.offset >= finding.size ||
            span > finding.size - finding.offset)
            site = block->site;
    } else if (!base) {
        site = ledger_last_site_at(region->address, &(bool){false});
    }
    if (site) {
        finding.site = capture_reference(site);
        finding.stack = stacks_reference(stack);
        watch_report(finding, base ? watch_find(base) : NULL);
    }
    global_unlock();
    return site != NULL;
}

void guard_explain_copy(const struct call *call, const struct transfer *transfer)
{
    const struct stack *stack = stacks_find(call->frame);
    if (!report_if_out_of_bounds(stack, &transfer->to))
        report_if_out_of_bounds(stack, &transfer->from);
}
