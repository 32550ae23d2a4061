#include "model/churn.h"

#include <math.h>

enum {
    LEAST_CHURN = 100,  /* allocations for each process */
    CHURN_PER_LIVE = 20 /* allocations for each block live at the site's peak */
};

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
