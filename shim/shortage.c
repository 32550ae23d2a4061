/* Says at once why an allocation found no memory: the program may not live to its exit report. */
#include "handlers.h"

#include "books.h"
#include "capture.h"
#include "clock.h"
#include "exit_report.h"
#include "index.h"
#include "ledger.h"
#include "sites.h"
#include "timeline.h"

#include <errno.h>
#include <stdlib.h>

static struct capture_shortage *first;

struct census {
    struct index holders; /* by site */
    struct capture_shortage shortage;
};

static void describe_request(struct capture_shortage *shortage, const struct call *call,
                             call_handler *handler)
{
    shortage->kind = handler == on_alloc_pinned                      ? CAPTURE_PINNED
                     : handler == on_alloc_managed                   ? CAPTURE_MANAGED
                     : handler == on_alloc_async                     ? CAPTURE_ASYNC
                     : handler == on_vmm_create                      ? CAPTURE_VMM
                     : handler == on_array || handler == on_array_3d ? CAPTURE_ARRAY
                                                                     : CAPTURE_DEVICE;
    if (handler != on_alloc_pitched)
        shortage->requested = shortage->kind == CAPTURE_ARRAY ? 0 : call_argument(call, 1);
    else if (__builtin_mul_overflow(call_argument(call, 2), call_argument(call, 3),
                                    &shortage->requested))
        shortage->requested = UINT64_MAX;
}

static void describe_device(struct capture_shortage *shortage, const struct call *call)
{
    size_t free, total;
    gate_toggle_errand(call->thread);
    const struct context *context = current_context();
    shortage->device = (int16_t)(context ? context->device->ordinal : -1);
    if (context && shortage->kind != CAPTURE_PINNED && !DRIVER(cuMemGetInfo_v2)(&free, &total)) {
        shortage->free_bytes = free;
        shortage->total_bytes = total;
    }
    gate_toggle_errand(call->thread);
}

static void count_block(const struct block *block, void *data)
{
    struct census *census = data;
    struct capture_shortage *shortage = &census->shortage;
    const struct capture_site *site = block->site;
    bool pinned = shortage->kind == CAPTURE_PINNED;
    if (!site || (site->kind == CAPTURE_PINNED) != pinned ||
        (!pinned && site->device != shortage->device))
        return;
    if (!block->issued) {
        shortage->cached_bytes += block->memory.capacity;
        return;
    }
    shortage->live_bytes += block->memory.size;
    shortage->padding_bytes += block->padded ? block->memory.capacity - block->memory.size : 0;

    uint32_t reference = capture_reference(site);
    struct capture_holder *holder = index_find(&census->holders, reference);
    if (!holder) {
        holder = reference ? calloc(1, sizeof *holder) : NULL;
        if (!holder || !index_add(&census->holders, reference, holder)) {
            free(holder);
            return;
        }
        *holder = (struct capture_holder){.site = reference, .youngest_ns = UINT64_MAX};
    }
    uint64_t age = timeline.now - block->born;
    holder->blocks++;
    holder->bytes += block->memory.size;
    holder->oldest_ns = age > holder->oldest_ns ? age : holder->oldest_ns;
    holder->youngest_ns = age < holder->youngest_ns ? age : holder->youngest_ns;
}

static struct capture_shortage *write_record(struct census *census)
{
    timeline_advance(clock_now());
    census->shortage.at_ns = timeline.now;
    ledger_walk(count_block, census);

    struct capture_shortage *record = capture_reserve(
        CAPTURE_SHORTAGE, sizeof *record + census->holders.count * sizeof *record->holders, false);
    if (record) {
        census->shortage.record = record->record;
        *record = census->shortage;
    }
    for (size_t i = 0; i < census->holders.size; i++) {
        struct capture_holder *holder = census->holders.slots[i].item;
        if (holder && record)
            record->holders[record->holder_count++] = *holder;
        free(holder);
    }
    index_clear(&census->holders);
    if (record)
        capture_commit(record);
    return record;
}

static bool count_again(void)
{
    if (first)
        first->count++;
    return first != NULL;
}

SLOW void shortage_note(const struct call *call, call_handler *handler)
{
    books_lock();
    bool known = count_again();
    books_unlock();
    if (known)
        return;

    int error = errno;
    struct census census = {.shortage.count = 1};
    describe_request(&census.shortage, call, handler);
    describe_device(&census.shortage, call);
    books_lock();
    census.shortage.stack = sites_stack_reference(sites_stack(call->frame));
    bool is_first = !count_again() && (first = write_record(&census));
    books_unlock();
    if (is_first)
        exit_report_shortage(census.shortage.requested);
    errno = error;
}
