#include "model/churn_growth.h"

#include <math.h>

enum {
    SLOTS_PER_RISE = CAPTURE_SLOTS / 64,
    LEAST_RISES = 8,
    MANY_OBJECTS = 100, /* with so many live at once, half as many rises will do */
    LEAST_CHURN = 100,  /* allocations for each process */
    CHURN_PER_LIVE = 20 /* allocations for each block live at the site's peak */
};

/* The slots from the first live byte to the last. CUDA's start-up and exit can be most of a short
 * run. Objects can grow while no memory is live, and then their own first rise is the start. */
static uint64_t slots_in_use(const struct capture_timeline *timeline,
                             const struct capture_site *record)
{
    uint64_t first = 0, end = timeline->slots_used;
    while (first < end && !timeline->slots[first].live_bytes)
        first++;
    while (first < end && !timeline->slots[end - 1].live_bytes)
        end--;
    uint64_t rise = (uint64_t)__builtin_ctzll(record->rises) * SLOTS_PER_RISE;
    if (kind_is_object(record->kind) && (first == end || end <= rise))
        return count_less(timeline->slots_used, rise);
    return end - first;
}

/* Growth is steady if it spans half of the time in which memory was live, with no long
 * pause. A warm-up is too short for that, and with random sizes new peaks become too rare. */
bool growth_is_steady(const struct capture *capture, const struct capture_site *record)
{
    uint64_t rises = record->rises;
    bool many = kind_is_object(record->kind) && record->peak_live_blocks >= MANY_OBJECTS;
    if (!capture->timeline || __builtin_popcountll(rises) < (many ? LEAST_RISES / 2 : LEAST_RISES))
        return false;
    rises >>= __builtin_ctzll(rises);
    unsigned span = 64 - __builtin_clzll(rises), longest_pause = 0;
    for (unsigned pause = 0; rises; rises >>= 1) {
        pause = rises & 1 ? 0 : pause + 1;
        if (pause > longest_pause)
            longest_pause = pause;
    }
    return 2 * (uint64_t)span * SLOTS_PER_RISE >= slots_in_use(capture->timeline, record) &&
           4 * longest_pause <= span;
}

void site_set_typical(struct site *site)
{
    if (site->allocated.blocks)
        site->typical_bytes = site->allocated.bytes / site->allocated.blocks;
    if (site->lifetimes) {
        double logarithm = (double)site->lifetime_logs / (double)site->lifetimes / 16;
        site->typical_lifetime_ns = logarithm < 63 ? (uint64_t)exp2(logarithm) : INT64_MAX;
    }
}

void churn_judge(struct site *site)
{
    uint64_t each = site->allocated.blocks / site->pids.count;
    site->churns = kind_is_block(site->kind) && site->peak_live_blocks && each >= LEAST_CHURN &&
                   each / CHURN_PER_LIVE >= site->peak_live_blocks;
}
