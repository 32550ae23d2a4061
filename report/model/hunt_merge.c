#include "model/hunt_merge.h"

#include "model/bugs.h"

/* Caches one capture's look-ups by index, since a million digests share a few stacks and kernels.
 */
struct hunt_merge {
    const struct merge *merge;
    const struct capture *capture;
    struct hunt *hunt;
    size_t process;
    const struct call **calls;
    const struct kernel **kernels;
};

static const struct site *site_at(const struct hunt_merge *from, uint32_t offset)
{
    return offset ? from->merge->sites[capture_site_index(from->capture, offset)] : NULL;
}

static const struct call *keep_call(const struct hunt_merge *from, uint32_t offset)
{
    struct stack stack;
    uint64_t identity = merge_stack(from->merge, offset, &stack).calls;
    struct call *call;
    HASH_FIND(hh, from->hunt->call_table, &identity, sizeof identity, call);
    if (call) {
        free(stack.frames.items);
        return call;
    }
    call = allocate(1, sizeof *call);
    *call = (struct call){.identity = identity, .stack = stack};
    HASH_ADD(hh, from->hunt->call_table, identity, sizeof identity, call);
    return call;
}

/* Offset 0 gives a call with an empty stack. */
static const struct call *call_at(const struct hunt_merge *from, uint32_t offset)
{
    const struct call **call = &from->calls[capture_stack_index(from->capture, offset) + 1];
    if (!*call)
        *call = keep_call(from, offset);
    return *call;
}

static void list_kernels(const struct hunt_merge *from, const uint32_t *offsets, size_t count,
                         const struct kernel **kernels)
{
    for (size_t i = 0; i < count && offsets[i]; i++) {
        *kernels = from->kernels[capture_kernel_index(from->capture, offsets[i])];
        kernels += *kernels != NULL;
    }
}

static void add_unchecked(struct hunt *hunt, struct unchecked item, uint64_t count)
{
    item.key = hash_number(hash_number(item.reason, item.site ? item.site->key.calls : 0),
                           item.call ? item.call->identity : 0);
    struct unchecked *known;
    HASH_FIND(hh, hunt->unchecked_table, &item.key, sizeof item.key, known);
    if (!known) {
        known = allocate(1, sizeof *known);
        *known = item;
        HASH_ADD(hh, hunt->unchecked_table, key, sizeof item.key, known);
        PUSH(hunt->unchecked, known);
    }
    count_add(&known->count, count);
    count_add(&hunt->unchecked_total, count);
}

static void add_finding(const struct hunt_merge *from, const struct capture_finding *record)
{
    const struct site *site = site_at(from, record->site);
    const struct call *call = record->stack ? call_at(from, record->stack) : NULL;
    if (record->bug >= CAPTURE_UNCHECKED_KIND) {
        enum unchecked_reason reason = record->bug - CAPTURE_UNCHECKED_KIND;
        add_unchecked(from->hunt, (struct unchecked){.reason = reason, .site = site, .call = call},
                      record->count);
        return;
    }
    struct bug bug = {
        .type = record->bug,
        .site = site,
        .call = call,
        .freed = record->freed_stack ? call_at(from, record->freed_stack) : NULL,
        .process = from->process,
    };
    count_add(&bug.count, record->count);
    count_add(&bug.size, record->size);
    count_add(&bug.offset, record->offset);
    count_add(&bug.length, record->length);
    count_add(&bug.launches, record->launches);
    list_kernels(from, record->kernels, LENGTH(record->kernels), bug.kernels);
    bug.culprit = record->culprit ? bug.kernels[0] : NULL;
    bugs_add(from->hunt, bug);
}

static struct series *series_of(struct digest_log *log, const struct site *site,
                                const struct call *call)
{
    uint64_t identity = call ? call->identity : site ? site->key.calls : 1;
    struct series *series;
    HASH_FIND_BYHASHVALUE(hh, log->series, &identity, sizeof identity, (unsigned)identity, series);
    if (series)
        return series;
    series = allocate(1, sizeof *series);
    *series = (struct series){.identity = identity, .call = call};
    HASH_ADD_BYHASHVALUE(hh, log->series, identity, sizeof identity, (unsigned)identity, series);
    return series;
}

/* Two site records that merge into one site may have the same ordinals. */
static int by_ordinal(const void *left, const void *right)
{
    const struct digest *a = left, *b = right;
    return a->ordinal != b->ordinal ? COMPARE(a->ordinal, b->ordinal)
                                    : COMPARE(a->sequence, b->sequence);
}

static void add_log(const struct hunt_merge *from)
{
    struct digest_log log = {.process = from->process};
    for (size_t i = 0; i < from->capture->digests.count; i++) {
        const struct capture_digest *record = from->capture->digests.items[i];
        struct digest digest = {
            .hash = record->hash,
            .hash_without_pointers = record->hash_without_pointers,
            .sequence = i,
            .site = site_at(from, record->site ? record->site : record->source),
        };
        count_add(&digest.ordinal, record->ordinal);
        count_add(&digest.size, record->size);
        list_kernels(from, record->kernels, LENGTH(record->kernels), digest.kernels);
        struct series *series =
            series_of(&log, digest.site, record->site ? NULL : call_at(from, record->stack));
        PUSH(series->digests, digest);
        log.contents += hash_number(series->identity, digest.hash_without_pointers);
    }
    for (struct series *series = log.series; series; series = series->hh.next)
        SORT(series->digests, by_ordinal);
    PUSH(from->hunt->logs, log);
    count_add(&from->hunt->hashed, from->capture->digests.count);
    count_add(&from->hunt->over_limit, from->capture->hunt->over_limit);
}

/* Counts the unchecked blocks that the library does not report: memory without an address, and
 * blocks that were never freed, and so never hashed. */
static void add_uncheckable(const struct hunt_merge *from, const struct capture_site *record,
                            const struct site *site)
{
    struct unchecked item = {.reason = UNCHECKED_KIND, .site = site};
    uint64_t count = 0;
    if (kind_is_block(record->kind) && !kinds[record->kind].has_address) {
        count = record->allocations;
    } else if (from->capture->hunt->check == CAPTURE_DIGESTS &&
               kinds[record->kind].hashed_at_free) {
        item.reason = UNCHECKED_NEVER_FREED;
        count_add(&count, record->live_blocks);
        count_add(&count, record->reclaimed_blocks);
    }
    if (count)
        add_unchecked(from->hunt, item, count);
}

void hunt_add(const struct merge *merge)
{
    const struct capture *capture = merge->capture;
    struct model *model = merge->model;
    struct hunt *hunt = &model->hunt;
    if (!capture->hunt) {
        hunt->idle_processes += capture->sites.count > 0;
        return;
    }
    struct hunt_merge from = {
        .merge = merge,
        .capture = capture,
        .hunt = hunt,
        .process = model->processes.count - 1,
        .calls = allocate(capture->stacks.count + 1, sizeof *from.calls),
        .kernels = allocate(capture->kernels.count + 1, sizeof *from.kernels),
    };
    for (size_t i = 0; i < capture->kernels.count; i++) {
        struct kernel *kernel;
        HASH_FIND_STR(model->kernel_table, capture->kernels.items[i]->name, kernel);
        from.kernels[i] = kernel;
    }
    for (size_t i = 0; i < capture->findings.count; i++) {
        if (capture->findings.items[i]->count)
            add_finding(&from, capture->findings.items[i]);
    }
    for (size_t i = 0; i < capture->sites.count; i++)
        add_uncheckable(&from, capture->sites.items[i], merge->sites[i]);
    hunt->by_copies |= capture->hunt->by_copies != 0;
    if (capture->hunt->check == CAPTURE_GUARD) {
        hunt->guards = true;
        count_add(&hunt->guarded, capture->hunt->checked);
    } else {
        hunt->digests = true;
        add_log(&from);
    }
    free(from.calls);
    free(from.kernels);
}

static int most_first(const void *left, const void *right)
{
    const struct unchecked *a = *(void *const *)left, *b = *(void *const *)right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->key, b->key);
}

void hunt_finish(struct hunt *hunt, const struct suppressions *rules)
{
    bugs_list(hunt, rules);
    SORT(hunt->unchecked, most_first);
}
