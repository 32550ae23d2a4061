#include "hooks/out_of_memory.h"

#include "base/clock.h"
#include "base/lock.h"
#include "cache/current.h"
#include "exit/exit_report.h"
#include "record/capture_writer.h"
#include "record/ledger.h"
#include "record/timeline.h"
#include "shared/kinds.h"

#include <errno.h>
#include <stdlib.h>

static struct capture_out_of_memory *first;

struct census {
    struct hashmap holders; /* by site */
    struct capture_out_of_memory failure;
};

static void describe_request(struct capture_out_of_memory *failure, const struct call *call)
{
    failure->kind = call->hook->kind;
    if (!(call->hook->flags & PITCHED))
        failure->requested = failure->kind == CAPTURE_ARRAY ? 0 : call_argument(call, 1);
    else if (__builtin_mul_overflow(call_argument(call, 2), call_argument(call, 3),
                                    &failure->requested))
        failure->requested = UINT64_MAX;
}

static void describe_device(struct capture_out_of_memory *failure, struct thread *thread)
{
    size_t free, total;
    thread_toggle_own_calls(thread);
    const struct context *context = current_context();
    failure->device = (int16_t)context_ordinal(context);
    if (context && !kind_is_host_memory(failure->kind) && !DRIVER(cuMemGetInfo_v2)(&free, &total)) {
        failure->free_bytes = free;
        failure->total_bytes = total;
    }
    thread_toggle_own_calls(thread);
}

static void count_block(const struct block *block, void *data)
{
    struct census *census = data;
    struct capture_out_of_memory *failure = &census->failure;
    const struct capture_site *site = block->site;
    bool on_host = kind_is_host_memory(failure->kind);
    if (!site || kind_is_object(site->kind) || kind_is_host_memory(site->kind) != on_host ||
        (!on_host && site->device != failure->device))
        return;
    if (!block->issued) {
        failure->cached_bytes += block->memory.capacity;
        return;
    }
    failure->live_bytes += block->site_only ? 0 : block->memory.size;
    failure->padding_bytes += block->padded ? block->memory.capacity - block->memory.size : 0;

    uint32_t reference = capture_reference(site);
    struct capture_holder *holder = hashmap_find(&census->holders, reference);
    if (!holder) {
        holder = reference ? calloc(1, sizeof *holder) : NULL;
        if (!holder || !hashmap_add(&census->holders, reference, holder)) {
            free(holder);
            return;
        }
        *holder = (struct capture_holder){.site = reference, .youngest_ns = UINT64_MAX};
    }
    uint64_t age = timeline_now() - block->born;
    holder->blocks++;
    holder->bytes += block->memory.size;
    holder->oldest_ns = age > holder->oldest_ns ? age : holder->oldest_ns;
    holder->youngest_ns = age < holder->youngest_ns ? age : holder->youngest_ns;
}

static struct capture_out_of_memory *write_record(struct census *census)
{
    timeline_advance(clock_now());
    census->failure.at_ns = timeline_now();
    ledger_walk(count_block, census);

    struct capture_out_of_memory *record =
        capture_reserve(CAPTURE_OUT_OF_MEMORY,
                        sizeof *record + census->holders.count * sizeof *record->holders, false);
    if (record) {
        census->failure.record = record->record;
        *record = census->failure;
    }
    for (size_t i = 0; i < census->holders.size; i++) {
        struct capture_holder *holder = census->holders.slots[i].item;
        if (holder && record)
            record->holders[record->holder_count++] = *holder;
        free(holder);
    }
    hashmap_clear(&census->holders);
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

SLOW void out_of_memory_note(const struct call *call)
{
    global_lock();
    bool known = count_again();
    global_unlock();
    if (known)
        return;

    int error = errno;
    struct census census = {.failure.count = 1};
    describe_request(&census.failure, call);
    describe_device(&census.failure, call->thread);
    struct stack *stack = stacks_find_and_lock(call->frame);
    census.failure.stack = stacks_reference(stack);
    bool is_first = !count_again() && (first = write_record(&census));
    global_unlock();
    if (is_first)
        exit_report_out_of_memory(census.failure.requested);
    errno = error;
}

/* A pool recovers from many of the driver's failures, so its own first one replaces theirs. */
void out_of_memory_note_in_pool(const struct stack *stack, size_t size, int ordinal)
{
    struct census census = {.failure = {.kind = CAPTURE_POOLED, .count = 1, .requested = size}};
    struct thread *thread = thread_register();
    if (thread)
        describe_device(&census.failure, thread);
    if (census.failure.device != ordinal)
        census.failure.total_bytes = census.failure.free_bytes = 0;
    census.failure.device = (int16_t)ordinal;

    global_lock();
    census.failure.stack = stacks_reference(stack);
    struct capture_out_of_memory *earlier = first, *record = NULL;
    if (earlier && earlier->kind == CAPTURE_POOLED)
        earlier->count++;
    else if ((record = write_record(&census)))
        first = record;
    if (earlier && record) {
        record->count = earlier->count;
        earlier->record.type = CAPTURE_REPLACED;
    }
    bool is_news = record && !(earlier && record->at_ns - earlier->at_ns < SECOND);
    global_unlock();
    if (is_news)
        exit_report_out_of_memory(size);
}
