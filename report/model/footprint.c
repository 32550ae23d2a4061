#include "model/footprint.h"

static struct amount taken_at(const struct capture_site *record)
{
    if (kinds[record->kind].class == KIND_DRIVER)
        return (struct amount){record->allocations, record->bytes};
    return kinds[record->kind].is_measured
               ? (struct amount){record->peak_live_blocks, record->peak_live_bytes}
               : (struct amount){0};
}

static int by_site(const void *left, const void *right)
{
    const struct taker *a = left, *b = right;
    return COMPARE((uintptr_t)a->site, (uintptr_t)b->site);
}

static int by_bytes(const void *left, const void *right)
{
    const struct taker *a = left, *b = right;
    int order = COMPARE(b->amount.bytes, a->amount.bytes);
    return order ? order : COMPARE(a->site->key.calls, b->site->key.calls);
}

/* Of the first `count` records. A `device` below 0 stands for any. */
static takers gather(const struct capture *capture, struct site *const *sites, size_t count,
                     int device)
{
    takers list = {0};
    for (size_t i = 0; i < count; i++) {
        const struct capture_site *record = capture->sites.items[i];
        struct taker taker = {.site = sites[i]};
        amount_add(&taker.amount, taken_at(record));
        if (taker.site && taker.amount.bytes &&
            (device < 0 || record->device < 0 || record->device == device))
            PUSH(list, taker);
    }

    /* Several records may stand for one site. */
    SORT(list, by_site);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (kept && list.items[kept - 1].site == list.items[i].site)
            amount_add(&list.items[kept - 1].amount, list.items[i].amount);
        else
            list.items[kept++] = list.items[i];
    }
    list.count = kept;
    SORT(list, by_bytes);
    return list;
}

/* Records are only ever appended, so a site that follows the failure's record is younger. */
takers takers_at_failure(const struct capture *capture, struct site *const *sites)
{
    size_t older = 0;
    while (older < capture->sites.count &&
           (const void *)capture->sites.items[older] < (const void *)capture->out_of_memory)
        older++;
    return gather(capture, sites, older, capture->out_of_memory->device);
}

static struct capture_reading reading_of(struct capture_reading record)
{
    struct capture_reading reading = {0};
    count_add(&reading.bytes, record.bytes);
    count_add(&reading.held_bytes, record.held_bytes);
    return reading;
}

static int by_device(const void *left, const void *right)
{
    const struct footprint *a = left, *b = right;
    return COMPARE(a->device, b->device);
}

void account_read(struct account *account, const struct capture *capture, struct site *const *sites)
{
    for (size_t i = 0; i < capture->footprints.count; i++) {
        const struct capture_footprint *record = capture->footprints.items[i];
        struct footprint footprint = {record->device, CAPTURE_FROM_NOWHERE, {0}, {0}};
        if (record->source != CAPTURE_FROM_NOWHERE && record->peak.bytes)
            footprint = (struct footprint){record->device, record->source, reading_of(record->peak),
                                           reading_of(record->last)};
        count_add(&account->bytes, footprint.peak.bytes);
        count_add(&account->held_bytes, footprint.peak.held_bytes);
        PUSH(account->devices, footprint);
    }
    SORT(account->devices, by_device);

    account->takers = gather(capture, sites, capture->sites.count, -1);
    uint64_t explained = account->held_bytes;
    for (size_t i = 0; i < account->takers.count; i++)
        count_add(&explained, account->takers.items[i].amount.bytes);
    account->unexplained_bytes = count_less(account->bytes, explained);
}
