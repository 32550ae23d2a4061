#include "check/digest.h"

#include "base/clock.h"
#include "cache/order.h"
#include "check/findings.h"
#include "check/inspect.h"
#include "check/pointers.h"
#include "record/capture_writer.h"
#include "stack/stacks.h"

static uint64_t digests;

/* Needs the global lock. */
static bool has_room(void)
{
    findings_status()->over_limit += digests >= CAPTURE_MAX_DIGESTS;
    return digests < CAPTURE_MAX_DIGESTS;
}

static void record(struct capture_digest digest, struct hashes hashes)
{
    struct capture_digest *record =
        has_room() ? capture_reserve(CAPTURE_DIGEST, sizeof *record, false) : NULL;
    if (!record)
        return;
    digest.record = record->record;
    digest.hash = hashes.exact;
    digest.hash_without_pointers = hashes.without_pointers;
    findings_list_kernels(0, digest.kernels, CAPTURE_DIGEST_KERNELS);
    *record = digest;
    capture_commit(record);
    findings_status()->checked++;
    digests++;
}

void digest_block(struct watch_list *list, const struct watch *watch)
{
    global_lock();
    bool wanted = has_room();
    global_unlock();
    if (!wanted)
        return;
    struct hashes hashes;
    bool hashed = inspect_hash(list, watch->address, watch->size, &hashes);
    global_lock();
    if (hashed)
        record((struct capture_digest){.site = capture_reference(watch->site),
                                       .ordinal = watch->ordinal,
                                       .size = watch->size},
               hashes);
    else
        findings_unchecked(CAPTURE_UNCHECKED_BUSY, watch->site);
    global_unlock();
}

static bool is_on_device(const struct region *region)
{
    unsigned type = 0;
    if (region->address && !region->on_host)
        driver_pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, region->address);
    return !region->address || type == CU_MEMORYTYPE_DEVICE;
}

/* A kernel may be waiting for the host, so after the first timeout the wait is short. */
static bool await_stream(CUstream stream)
{
    static _Atomic uint64_t limit = WAIT_LIMIT;
    CUresult result = order_poll(NULL, stream, clock_now() + limit);
    if (result == CUDA_ERROR_NOT_READY)
        limit = MILLISECOND;
    return !result;
}

static struct hashes hash_region(const struct region *region)
{
    struct hashes hashes = {0};
    struct pointers pointers = pointers_now();
    size_t row_words = region->width / sizeof(uint64_t) + 1;
    for (size_t plane = 0; plane < region->planes; plane++) {
        for (size_t row = 0; row < region->rows; row++) {
            uint64_t address = region->address + plane * region->plane_pitch + row * region->pitch;
            inspect_hash_host((const void *)address, region->width,
                              (plane * region->rows + row) * row_words, &pointers, &hashes);
        }
    }
    return hashes;
}

void digest_copy(const struct call *call, const struct transfer *transfer)
{
    const struct region *to = &transfer->to;
    if (transfer->is_node || transfer->is_memset || is_on_device(to) ||
        !is_on_device(&transfer->from) || call_only_builds_graph(call))
        return;
    uint64_t base = driver_allocation_base(transfer->from.address);
    const struct stack *stack = stacks_find_and_lock(call->frame);
    struct capture_digest digest = {.stack = stacks_reference(stack),
                                    .size = to->width * to->rows * to->planes};
    digest.ordinal = findings_next_ordinal(digest.stack);
    const struct block *source = base ? ledger_find(LEDGER_ADDRESSES, base) : NULL;
    digest.source = source ? capture_reference(source->site) : 0;
    bool wanted = has_room();
    global_unlock();
    if (!wanted)
        return;

    bool arrived = !transfer->async || await_stream(transfer->stream);
    struct hashes hashes = arrived ? hash_region(to) : (struct hashes){0};
    global_lock();
    if (arrived)
        record(digest, hashes);
    else
        findings_add(
            (struct capture_finding){.bug = CAPTURE_UNCHECKED_BUSY, .stack = digest.stack});
    global_unlock();
}
