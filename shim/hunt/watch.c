/* The books of a bug hunt: its blocks, the kernels launched, and what it has found. */
#include "hunt/ground.h"

#include "books.h"
#include "capture.h"
#include "index.h"
#include "settings.h"
#include "table.h"

#include <assert.h>
#include <stdlib.h>

struct recent {
    uint32_t record;
    uint64_t launched_at;
    struct recent *prev, *next;
};

static struct index watches;
static struct table *by_name;
static struct recent *latest_first;
static uint64_t launches;
static struct table *findings;

struct capture_hunt *watch_status(void)
{
    static struct capture_hunt *status, unrecorded;
    assert(books_held());
    if (status)
        return status;
    status = capture_reserve(CAPTURE_HUNT, sizeof *status, true);
    if (!status)
        return status = &unrecorded;
    status->check = settings.options.check == CHECK_GUARD ? CAPTURE_GUARD : CAPTURE_DIGESTS;
    capture_commit(status);
    return status;
}

void watch_drop(struct hunt_ground *ground, struct watch *watch)
{
    if (index_find(&watches, watch->address) == watch)
        index_remove(&watches, watch->address);
    struct watch **list = watch->freed ? &ground->quarantine : &ground->live;
    // NOLINTNEXTLINE(clang-analyzer-*): it is in that list, and one that was dropped is not
    DL_DELETE(*list, watch);
    if (watch->freed) {
        ground->quarantined_blocks--;
        ground->quarantined_bytes -= watch->capacity;
        ground->device->budget.set_aside -= watch->capacity;
    }
    free(watch);
}

void watch_settle(struct watch *watch, bool read)
{
    if (watch->settled)
        return;
    watch->settled = true;
    if (read)
        watch_status()->checked++;
    else
        watch_unchecked(CAPTURE_UNCHECKED_BUSY, watch->site);
}

void watch_settle_all(struct hunt_ground *ground, bool read)
{
    for (struct watch *watch = ground->live; watch; watch = watch->next)
        watch_settle(watch, read);
    for (struct watch *watch = ground->quarantine; watch && !read; watch = watch->next)
        watch_unchecked(CAPTURE_UNCHECKED_BUSY, watch->site);
}

struct hunt_ground *watch_ground(struct context *context)
{
    assert(books_held());
    struct hunt_ground *ground = context->hunt;
    if (!ground) {
        ground = calloc(1, sizeof *ground);
        if (!ground)
            return NULL;
        pthread_mutex_init(&ground->lock, NULL);
        ground->context = context;
        context->hunt = ground;
    }
    if (ground->id == context->id)
        return ground;
    /* An earlier context of this record has taken its memory with it. */
    if (settings.options.check == CHECK_GUARD)
        watch_settle_all(ground, ground->read_for_end);
    ground->read_for_end = false;
    struct watch *watch, *next;
    DL_FOREACH_SAFE (ground->live, watch, next)
        watch_drop(ground, watch);
    DL_FOREACH_SAFE (ground->quarantine, watch, next) {
        ledger_drop(watch->block);
        watch_drop(ground, watch);
    }
    ground->id = context->id;
    ground->device = context->device;
    return ground;
}

struct watch *watch_find(uint64_t address)
{
    assert(books_held());
    struct watch *watch = index_find(&watches, address);
    return watch && watch->ground->id == watch->ground->context->id ? watch : NULL;
}

/* The count stands in the place of a pointer, from 1. */
uint64_t watch_next_ordinal(uint32_t record)
{
    static struct index counts;
    uintptr_t count = (uintptr_t)index_find(&counts, record);
    if (count)
        index_probe(&counts, record)->item = (void *)(count + 1);
    else if (!index_add(&counts, record, (void *)1))
        capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
    return count;
}

struct watch *watch_add(struct hunt_ground *ground, const struct block *block)
{
    uint64_t address = block->memory.address;
    if (index_find(&watches, address)) /* of a context that has ended */
        index_remove(&watches, address);
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch || !index_add(&watches, address, watch)) {
        free(watch);
        return NULL;
    }
    *watch = (struct watch){.ground = ground,
                            .address = address,
                            .size = block->memory.size,
                            .capacity = block->memory.capacity,
                            .site = block->site,
                            .ordinal = watch_next_ordinal(capture_reference(block->site)),
                            .since = launches};
    DL_APPEND(ground->live, watch);
    return watch;
}

void watch_quarantine(struct hunt_ground *ground, struct watch *watch, uint32_t stack)
{
    DL_DELETE(ground->live, watch);
    DL_APPEND(ground->quarantine, watch);
    watch->freed = true;
    watch->freed_stack = stack;
    watch->since = launches;
    ground->quarantined_blocks++;
    ground->quarantined_bytes += watch->capacity;
    ground->device->budget.set_aside += watch->capacity;
}

void watch_note_launch(const struct capture_kernel *kernel)
{
    assert(books_held());
    launches++;
    if (!capture_reference(kernel))
        return;
    struct recent *recent = table_find(by_name, kernel->name, strlen(kernel->name));
    if (recent) {
        DL_DELETE(latest_first, recent);
    } else {
        recent = calloc(1, sizeof *recent);
        if (!recent || !table_add(&by_name, kernel->name, strlen(kernel->name), recent)) {
            free(recent);
            return;
        }
        recent->record = capture_reference(kernel);
    }
    recent->launched_at = launches;
    DL_PREPEND(latest_first, recent);
}

void watch_list_kernels(uint64_t since, uint32_t *kernels, size_t room)
{
    const struct recent *recent = latest_first;
    for (; recent && recent->launched_at > since && room; recent = recent->next, room--)
        *kernels++ = recent->record;
}

void watch_report(struct capture_finding finding, const struct watch *watch)
{
    assert(books_held());
    if (watch) {
        finding.site = capture_reference(watch->site);
        finding.freed_stack = watch->freed_stack;
        finding.size = watch->size;
        finding.launches = launches - watch->since;
        watch_list_kernels(watch->since, finding.kernels, CAPTURE_FINDING_KERNELS);
    }
    const uint32_t key[] = {finding.fault, finding.site, finding.stack, finding.freed_stack,
                            finding.culprit ? finding.kernels[0] : 0};
    struct capture_finding *record = table_find(findings, key, sizeof key);
    if (record) {
        record->count++;
        return;
    }
    record = capture_reserve(CAPTURE_FINDING, sizeof *record, false);
    if (!record)
        return;
    finding.record = record->record;
    finding.count = 1;
    *record = finding;
    capture_commit(record);
    table_add(&findings, key, sizeof key, record);
}

void watch_unchecked(enum capture_fault why, const struct capture_site *site)
{
    watch_report((struct capture_finding){.fault = why, .site = capture_reference(site)}, NULL);
}
