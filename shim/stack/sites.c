#include "stack/sites.h"

#include "base/hints.h"
#include "base/lock.h"
#include "record/capture_writer.h"
#include "stack/lang/ranges.h"

#include <assert.h>

/* Finds a further site of a stack, or a bad free. */
struct link_key {
    const struct stack *stack;
    uint32_t type, detail[5];
};

static struct bytemap *links;

static bool add_link(const struct link_key *key, void *record)
{
    bool added = bytemap_add(&links, key, sizeof *key, record);
    if (!added)
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
    return added;
}

static struct capture_site *first_site(const struct stack *stack, enum capture_kind kind,
                                       int device, uint32_t detail)
{
    struct capture_site *site = stack->site;
    return site && site->kind == kind && site->device == device && site->cause == detail ? site
                                                                                         : NULL;
}

/* `detail` is the site's cause or pool. */
static struct capture_site *find_site(struct stack *stack, enum capture_kind kind, int device,
                                      uint32_t range, uint32_t detail)
{
    bool is_plain = !range && kind != CAPTURE_DRIVER;
    struct capture_site *site = !is_plain ? NULL : first_site(stack, kind, device, detail);
    if (site)
        return site;
    struct link_key key = {stack, CAPTURE_SITE, {kind, (uint32_t)device, range, detail}};
    site = bytemap_find(links, &key, sizeof key);
    if (site)
        return site;

    site = capture_reserve(CAPTURE_SITE, sizeof *site, stack == stacks_none() && is_plain);
    /* Without stacks all kinds share one, whose quick place is kept for the commonest. */
    bool is_first = !stack->site && is_plain && (stack != stacks_none() || kind == CAPTURE_DEVICE);
    if (!site || (!is_first && !add_link(&key, site)))
        return NULL;
    site->stack = stacks_reference(stack);
    site->kind = kind;
    site->device = (int16_t)device;
    site->range = range;
    site->cause = detail;
    capture_commit(site);
    if (is_first)
        stack->site = site;
    return site;
}

SLOW static struct capture_site *other_site(struct stack *stack, enum capture_kind kind, int device)
{
    static struct capture_site unrecorded[CAPTURE_KINDS];
    struct capture_site *site = find_site(stack, kind, device, ranges_innermost(), 0);
    if (!site)
        site = find_site(stacks_none(), kind, device, 0, 0);
    if (site)
        return site;
    unrecorded[kind].kind = kind;
    return &unrecorded[kind];
}

struct capture_site *sites_find(struct stack *stack, enum capture_kind kind, int device)
{
    assert(lock_held(LOCK_GLOBAL));
    struct capture_site *site = first_site(stack, kind, device, 0);
    return site && !SELDOM(ranges_any_open()) ? site : other_site(stack, kind, device);
}

struct capture_site *sites_find_for_driver(struct stack *stack, enum capture_cause cause,
                                           int device)
{
    assert(lock_held(LOCK_GLOBAL));
    return find_site(stack, CAPTURE_DRIVER, device, ranges_innermost(), cause);
}

struct capture_site *sites_find_in_pool(struct stack *stack, uint32_t pool, int device)
{
    assert(lock_held(LOCK_GLOBAL));
    return find_site(stack, CAPTURE_POOLED, device, ranges_any_open() ? ranges_innermost() : 0,
                     pool);
}

void sites_bad_free(struct stack *stack, enum capture_misuse misuse,
                    const struct capture_site *site, uint32_t code)
{
    assert(lock_held(LOCK_GLOBAL));
    struct link_key key = {stack, CAPTURE_BAD_FREE, {misuse, capture_reference(site)}};
    struct capture_bad_free *record = bytemap_find(links, &key, sizeof key);
    if (record) {
        record->count++;
        return;
    }
    record = capture_reserve(CAPTURE_BAD_FREE, sizeof *record, false);
    if (!record || !add_link(&key, record))
        return;
    record->stack = stacks_reference(stack);
    record->site = capture_reference(site);
    record->misuse = misuse;
    record->code = code;
    record->count = 1;
    capture_commit(record);
}
