#include "check/watch.h"

#include "base/bytemap.h"
#include "base/hashmap.h"
#include "base/settings.h"
#include "check/findings.h"
#include "record/capture_writer.h"

#include <assert.h>
#include <stdlib.h>

static struct hashmap watches;

void watch_drop(struct watch_list *list, struct watch *watch)
{
    if (hashmap_find(&watches, watch->address) == watch)
        hashmap_remove(&watches, watch->address);
    struct watch **head = watch->freed ? &list->quarantine : &list->live;
    // NOLINTNEXTLINE(clang-analyzer-*): it is in that list, and one that was dropped is not
    DL_DELETE(*head, watch);
    if (watch->freed) {
        list->quarantined_blocks--;
        list->quarantined_bytes -= watch->capacity;
        list->device->budget.quarantined -= watch->capacity;
    }
    free(watch);
}

void watch_settle(struct watch *watch, bool read)
{
    if (watch->settled)
        return;
    watch->settled = true;
    if (read)
        findings_status()->checked++;
    else
        findings_unchecked(CAPTURE_UNCHECKED_BUSY, watch->site);
}

void watch_settle_all(struct watch_list *list, bool read)
{
    for (struct watch *watch = list->live; watch; watch = watch->next)
        watch_settle(watch, read);
    for (struct watch *watch = list->quarantine; watch && !read; watch = watch->next)
        findings_unchecked(CAPTURE_UNCHECKED_BUSY, watch->site);
}

struct watch_list *watch_list_of(struct context *context)
{
    assert(lock_held(LOCK_GLOBAL));
    struct watch_list *list = context->watch_list;
    if (!list) {
        list = calloc(1, sizeof *list);
        if (!list)
            return NULL;
        list->lock = (struct lock)LOCK_WITH_RANK(LOCK_WATCH_LIST);
        list->context = context;
        context->watch_list = list;
    }
    if (list->id == context->id)
        return list;
    /* An earlier context of this record has taken its memory with it. */
    if (settings.options.check == CHECK_GUARD)
        watch_settle_all(list, list->read_for_end);
    list->read_for_end = false;
    struct watch *watch, *next;
    DL_FOREACH_SAFE (list->live, watch, next)
        watch_drop(list, watch);
    DL_FOREACH_SAFE (list->quarantine, watch, next) {
        ledger_drop(watch->block);
        watch_drop(list, watch);
    }
    list->id = context->id;
    list->device = context->device;
    return list;
}

struct watch *watch_find(uint64_t address)
{
    assert(lock_held(LOCK_GLOBAL));
    struct watch *watch = hashmap_find(&watches, address);
    return watch && watch->list->id == watch->list->context->id ? watch : NULL;
}

struct watch *watch_add(struct watch_list *list, const struct block *block)
{
    uint64_t address = block->memory.address;
    if (hashmap_find(&watches, address)) /* of a context that has ended */
        hashmap_remove(&watches, address);
    struct watch *watch = calloc(1, sizeof *watch);
    if (!watch || !hashmap_add(&watches, address, watch)) {
        free(watch);
        return NULL;
    }
    *watch = (struct watch){.list = list,
                            .address = address,
                            .size = block->memory.size,
                            .capacity = block->memory.capacity,
                            .site = block->site,
                            .ordinal = findings_next_ordinal(capture_reference(block->site)),
                            .since = findings_launches()};
    DL_APPEND(list->live, watch);
    return watch;
}

void watch_quarantine(struct watch_list *list, struct watch *watch, uint32_t stack)
{
    DL_DELETE(list->live, watch);
    DL_APPEND(list->quarantine, watch);
    watch->freed = true;
    watch->freed_stack = stack;
    watch->since = findings_launches();
    list->quarantined_blocks++;
    list->quarantined_bytes += watch->capacity;
    list->device->budget.quarantined += watch->capacity;
}

void watch_report(struct capture_finding finding, const struct watch *watch)
{
    assert(lock_held(LOCK_GLOBAL));
    if (watch) {
        finding.site = capture_reference(watch->site);
        finding.freed_stack = watch->freed_stack;
        finding.size = watch->size;
        finding.launches = findings_launches() - watch->since;
        findings_list_kernels(watch->since, finding.kernels, CAPTURE_FINDING_KERNELS);
    }
    findings_add(finding);
}
