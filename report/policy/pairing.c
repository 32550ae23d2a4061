#include "policy/pairing.h"

#include "base/progress.h"

/* In one pass, shared among the unsettled. Up to 7,000 on each side, every pair is tried. */
enum {
    MAX_TRIES = 50000000
};

/* Those with one hash are linked, so that the spent ones can be dropped. */
struct candidate {
    uint64_t hash;
    size_t index;
    struct candidate *next;
};

struct pairing pairing_open(const tallies *old, const tallies *new)
{
    return (struct pairing){.old = old,
                            .new = new,
                            .spent = allocate(old->count, sizeof(bool)),
                            .settled = allocate(new->count, sizeof(bool))};
}

void pairing_close(struct pairing *pairing)
{
    free(pairing->spent);
    free(pairing->settled);
}

static uint64_t hash_of(const struct tally *tally, enum pairing_key key)
{
    if (key == RELATED)
        return hash_text(hash_text(0, tally->kind),
                         tally->functions.count ? tally->functions.items[0] : "");
    return key == SAME_ROUTE ? tally->route : hash_number(tally->route, tally->position);
}

/* Backwards by index, so that the search for a hash ends at its first tally. */
static int by_hash(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->hash != b->hash ? COMPARE(a->hash, b->hash) : COMPARE(b->index, a->index);
}

void pairing_pass(struct pairing *pairing, enum pairing_key key,
                  void (*attempt)(void *context, size_t old, size_t new), void *context)
{
    const struct tally *old = pairing->old->items, *new = pairing->new->items;
    size_t count = 0, unsettled = 0;
    struct candidate *all = allocate(pairing->old->count, sizeof *all);
    for (size_t j = 0; j < pairing->old->count; j++) {
        if (!pairing->spent[j])
            all[count++] = (struct candidate){.hash = hash_of(&old[j], key), .index = j};
    }
    sort(all, count, sizeof *all, by_hash);
    for (size_t j = 1; j < count; j++)
        all[j].next = all[j].hash == all[j - 1].hash ? &all[j - 1] : NULL;
    for (size_t i = 0; i < pairing->new->count; i++)
        unsettled += !pairing->settled[i];

    FOR_WITH_PROGRESS (i, count && unsettled ? pairing->new->count : 0, "matching sites") {
        uint64_t hash = hash_of(&new[i], key);
        size_t end = count_up_to(all, count, sizeof *all, hash), tries = MAX_TRIES / unsettled;
        struct candidate *at = end && all[end - 1].hash == hash ? &all[end - 1] : NULL;
        for (; at && tries && !pairing->settled[i]; at = at->next, tries--) {
            if (!pairing->spent[at->index] &&
                (key != RELATED || tallies_related(&old[at->index], &new[i])))
                attempt(context, at->index, i);
            while (at->next && pairing->spent[at->next->index])
                at->next = at->next->next;
        }
        pairing->gave_up |= at && !pairing->settled[i];
    }
    free(all);
}
