#include "policy/diff.h"

#include "policy/pairing.h"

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

struct tally diff_total(const struct snapshot *run, enum kind_class class)
{
    struct tally total = {.peak_live_bytes = run->peak_live_bytes};
    for (size_t i = 0; i < run->sites.count; i++) {
        enum capture_kind kind = tally_kind(&run->sites.items[i]);
        if ((kind < CAPTURE_KINDS ? kinds[kind].class : KIND_BLOCK) != class)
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

/* What must be equal for two sites to pair. */
struct likeness {
    enum pairing_key key;
    bool allocations;
};

/* Most certain first. Equal allocations count for more than an equal position, since an edit can
 * move one call to where another was. */
static const struct likeness likenesses[] = {
    {SAME_POSITION, true}, {SAME_ROUTE, true},  {SAME_POSITION, false},
    {RELATED, true},       {SAME_ROUTE, false},
};

struct match {
    struct pairing pairing;
    struct likeness likeness;
    const struct tally **partners; /* of each new site; NULL without one */
};

static void attempt(void *context, size_t old, size_t new)
{
    struct match *match = context;
    const struct tally *before = &match->pairing.old->items[old];
    if (match->likeness.allocations &&
        !amounts_equal(before->allocated, match->pairing.new->items[new].allocated))
        return;
    match->partners[new] = before;
    match->pairing.spent[old] = match->pairing.settled[new] = true;
}

/* Gives each new site without a partner the first free old one that is alike. */
static void pair_up(struct match *match, struct likeness likeness)
{
    match->likeness = likeness;
    pairing_pass(&match->pairing, likeness.key, attempt, match);
}

/* Whether the new record can be the old one later on: that was unfinished, and each of its sites
 * is where it was, with at least the allocations that it had. */
static bool is_continued(const struct diff *diff)
{
    const tallies *old = &diff->runs[0]->sites, *new = &diff->runs[1]->sites;
    size_t found = 0; /* both lists are in the same order */
    for (size_t i = 0; i < new->count &&found < old->count; i++) {
        const struct tally *before = &old->items[found], *after = &new->items[i];
        found += before->route == after->route && before->position == after->position &&
                 amount_covers(after->allocated, before->allocated);
    }
    return diff->runs[0]->caveats.count && found == old->count;
}

int64_t diff_delta(const struct change *change, enum diff_measure measure)
{
    return diff_measure(change->new, measure) - diff_measure(change->old, measure);
}

static const enum diff_measure kept[] = {DIFF_LEAKED_BYTES, DIFF_LEAKED_BLOCKS, DIFF_LIVE_BYTES,
                                         DIFF_LIVE_BLOCKS};

int diff_direction(const struct change *change)
{
    for (size_t i = 0; i < LENGTH(kept); i++) {
        if (diff_delta(change, kept[i]))
            return COMPARE(diff_delta(change, kept[i]), 0);
    }
    return 0;
}

static int by_size(const struct change *a, const struct change *b, enum diff_measure measure)
{
    return COMPARE(llabs(diff_delta(b, measure)), llabs(diff_delta(a, measure)));
}

static int by_growth(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int first = diff_direction(a), second = diff_direction(b);
    int order = COMPARE(!first, !second);
    order = order ? order : COMPARE(second, first);
    for (size_t i = 0; !order && i < LENGTH(kept); i++)
        order = by_size(a, b, kept[i]);
    order = order ? order : by_size(a, b, DIFF_BYTES);
    order = order ? order : by_size(a, b, DIFF_ALLOCATIONS);
    return order ? order
                 : strcmp((a->new ? a->new : a->old)->place, (b->new ? b->new : b->old)->place);
}

void diff_compare(struct diff *diff)
{
    const tallies *old = &diff->runs[0]->sites, *new = &diff->runs[1]->sites;
    const struct tally **partners = allocate(new->count, sizeof *partners);
    struct match match = {.pairing = pairing_open(old, new), .partners = partners};
    /* In one process no site moves, and one may come to have the count that another had. */
    if (is_continued(diff))
        pair_up(&match, (struct likeness){SAME_POSITION, false});
    for (size_t i = 0; i < LENGTH(likenesses); i++)
        pair_up(&match, likenesses[i]);
    for (size_t i = 0; i < new->count; i++) {
        if (partners[i] && same_counts(partners[i], &new->items[i]))
            diff->unchanged++;
        else
            PUSH(diff->changes, (struct change){partners[i], &new->items[i]});
    }
    for (size_t j = 0; j < old->count; j++) {
        if (!match.pairing.spent[j])
            PUSH(diff->changes, (struct change){&old->items[j], NULL});
    }
    SORT(diff->changes, by_growth);
    free(partners);
    diff->gave_up = match.pairing.gave_up;
    pairing_close(&match.pairing);
}
