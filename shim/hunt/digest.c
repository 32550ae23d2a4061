/* GPUSHIM_CHECK=digest: hashes of what a run computed, for the tool to compare with another's. */
#include "hunt/ground.h"

#include "books.h"
#include "capture.h"
#include "order.h"
#include "sites.h"

static uint64_t digests;

/* Needs the books. */
static bool has_room(void)
{
    watch_status()->over_limit += digests >= CAPTURE_MAX_DIGESTS;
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
    watch_list_kernels(0, digest.kernels, CAPTURE_DIGEST_KERNELS);
    *record = digest;
    capture_commit(record);
    watch_status()->checked++;
    digests++;
}

void digest_block(struct hunt_ground *ground, const struct watch *watch)
{
    books_lock();
    bool wanted = has_room();
    books_unlock();
    if (!wanted)
        return;
    struct hashes hashes;
    bool hashed = inspect_hash(ground, watch->address, watch->size, &hashes);
    books_lock();
    if (hashed)
        record((struct capture_digest){.site = capture_reference(watch->site),
                                       .ordinal = watch->ordinal,
                                       .size = watch->size},
               hashes);
    else
        watch_unchecked(CAPTURE_UNCHECKED_BUSY, watch->site);
    books_unlock();
}

static bool is_on_device(const struct region *region)
{
    unsigned type = 0;
    if (region->address && !region->on_host)
        pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, region->address);
    return !region->address || type == CU_MEMORYTYPE_DEVICE;
}

/* A kernel may be waiting for the host, so after the first timeout the wait is short. */
static bool await_stream(CUstream stream)
{
    static _Atomic uint64_t patience = PATIENCE;
    CUresult result = order_poll(NULL, stream, clock_now() + patience);
    if (result == CUDA_ERROR_NOT_READY)
        patience = MILLISECOND;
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
        !is_on_device(&transfer->from) || (transfer->async && was_captured(call, transfer->stream)))
        return;
    uint64_t base = allocation_base(transfer->from.address);
    books_lock();
    struct capture_digest digest = {.stack = sites_stack_reference(sites_stack(call->frame)),
                                    .size = to->width * to->rows * to->planes};
    digest.ordinal = watch_next_ordinal(digest.stack);
    const struct block *source = base ? ledger_find(LEDGER_ADDRESSES, base) : NULL;
    digest.source = source ? capture_reference(source->site) : 0;
    bool wanted = has_room();
    books_unlock();
    if (!wanted)
        return;

    bool arrived = !transfer->async || await_stream(transfer->stream);
    struct hashes hashes = arrived ? hash_region(to) : (struct hashes){0};
    books_lock();
    if (arrived)
        record(digest, hashes);
    else
        watch_report(
            (struct capture_finding){.fault = CAPTURE_UNCHECKED_BUSY, .stack = digest.stack}, NULL);
    books_unlock();
}
