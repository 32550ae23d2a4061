#include "policy/diff.h"

int64_t diff_measure(const struct tally *tally, enum diff_measure measure)
{
    if (!tally)
        return 0;
    uint64_t values[] = {
        [DIFF_ALLOCATIONS] = tally->allocated.blocks, [DIFF_BYTES] = tally->allocated.bytes,
        [DIFF_PEAK] = tally->peak_live_bytes,         [DIFF_LEAKED_BYTES] = tally->leaked.bytes,
        [DIFF_LEAKED_BLOCKS] = tally->leaked.blocks,  [DIFF_LIVE_BYTES] = tally->live.bytes,
        [DIFF_LIVE_BLOCKS] = tally->live.blocks,
    };
    return (int64_t)values[measure];
}

struct tally diff_total(const struct snapshot *run, bool of_objects)
{
    struct tally total = {.peak_live_bytes = run->peak_live_bytes};
    for (size_t i = 0; i < run->sites.count; i++) {
        if (tally_is_of_objects(&run->sites.items[i]) != of_objects ||
            tally_kind(&run->sites.items[i]) == CAPTURE_POOLED)
            continue;
        amount_add(&total.allocated, run->sites.items[i].allocated);
        amount_add(&total.live, run->sites.items[i].live);
        amount_add(&total.leaked, run->sites.items[i].leaked);
    }
    return total;
}

static bool same_counts(const struct tally *a, const struct tally *b)
{
    return amounts_equal(a->allocated, b->allocated) && amounts_equal(a->leaked, b->leaked) &&
           amounts_equal(a->live, b->live) && a->peak_live_bytes == b->peak_live_bytes;
}

/* What must be equal for two sites to pair, most certain first. Equal allocations count for more
 * than an equal position, since an edit can move one call to where another was. */
static const struct {
    bool route, position, allocations;
} likenesses[] = {
    {true, true, true},   {true, false, true},  {true, true, false},
    {false, false, true}, {true, false, false},
};

static bool alike(size_t likeness, const struct tally *old, const struct tally *new)
{
    return (!likenesses[likeness].position || old->position == new->position) &&
           (!likenesses[likeness].allocations || amounts_equal(old->allocated, new->allocated)) &&
           (likenesses[likeness].route ? old->route == new->route : tallies_related(old, new));
}

static int by_size(const void *left, const void *right)
{
    static const enum diff_measure order[] = {DIFF_LEAKED_BYTES, DIFF_LEAKED_BLOCKS,
                                              DIFF_LIVE_BYTES, DIFF_BYTES, DIFF_ALLOCATIONS};
    const struct change *a = left, *b = right;
    for (size_t i = 0; i < LENGTH(order); i++) {
        int64_t first = llabs(diff_measure(a->new, order[i]) - diff_measure(a->old, order[i]));
        int64_t second = llabs(diff_measure(b->new, order[i]) - diff_measure(b->old, order[i]));
        if (first != second)
            return COMPARE(second, first);
    }
    return strcmp((a->new ? a->new : a->old)->place, (b->new ? b->new : b->old)->place);
}

void diff_compare(struct diff *diff)
{
    const tallies *old = &diff->runs[0]->sites, *new = &diff->runs[1]->sites;
    const struct tally **partners = allocate(new->count, sizeof *partners);
    bool *taken = allocate(old->count, sizeof *taken);
    for (size_t likeness = 0; old->items && likeness < LENGTH(likenesses); likeness++) {
        for (size_t i = 0; i < new->count; i++) {
            for (size_t j = 0; !partners[i] && j < old->count; j++) {
                if (taken[j] || !alike(likeness, &old->items[j], &new->items[i]))
                    continue;
                partners[i] = &old->items[j];
                taken[j] = true;
            }
        }
    }
    for (size_t i = 0; i < new->count; i++) {
        if (partners[i] && same_counts(partners[i], &new->items[i]))
            diff->unchanged++;
        else
            PUSH(diff->changes, (struct change){partners[i], &new->items[i]});
    }
    for (size_t j = 0; j < old->count; j++) {
        if (!taken[j])
            PUSH(diff->changes, (struct change){&old->items[j], NULL});
    }
    SORT(diff->changes, by_size);
    free(partners);
    free(taken);
}
