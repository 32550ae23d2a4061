/* The library's lock is out of reach, and a sequence number would slow every allocation. So a copy
 * is taken again until its sites add up to its totals. If the process is too busy for that, the
 * sites are believed, and the totals and peaks are made to cover them. */
#include "run/instant.h"

#include "base/amount.h"
#include "shared/kinds.h"

#include <stdlib.h>

#define PATIENCE_NS 100000000

static uint64_t now_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

/* Returns whether it was large enough already. */
static bool cover(uint64_t *whole, uint64_t part)
{
    bool covered = *whole >= part;
    keep_largest(whole, part);
    return covered;
}

static bool reconcile_site(struct capture_site *site)
{
    bool agreed = true;
    if (kind_is_block(site->kind) && !site->live_blocks != !site->live_bytes) {
        site->live_blocks = site->live_bytes = 0;
        agreed = false;
    }
    agreed &= cover(&site->allocations, site->live_blocks + site->reclaimed_blocks);
    agreed &= cover(&site->bytes, site->live_bytes + site->reclaimed_bytes);
    agreed &= cover(&site->peak_live_blocks, site->live_blocks);
    return cover(&site->peak_live_bytes, site->live_bytes) && agreed;
}

/* Changes the copy, which is ours. Returns whether its figures agreed as they were. */
static bool reconcile(struct capture *capture)
{
    struct capture_totals *totals = &((struct capture_header *)capture->buffer)->totals;
    uint64_t live = 0, spare = count_less(totals->held_bytes, totals->live_bytes);
    bool agreed = totals->held_bytes >= totals->live_bytes;
    for (size_t i = 0; i < capture->sites.count; i++) {
        struct capture_site *site = (struct capture_site *)capture->sites.items[i];
        agreed &= reconcile_site(site);
        if (kind_is_block(site->kind)) {
            count_add(&live, site->live_bytes);
            agreed &= cover(&totals->peak_live_bytes, site->peak_live_bytes);
        }
    }
    agreed &= totals->live_bytes == live;
    totals->live_bytes = live;
    totals->held_bytes = live + spare;
    agreed &= cover(&totals->peak_live_bytes, live);
    agreed &= cover(&totals->peak_held_bytes, totals->held_bytes);
    for (size_t i = 0; capture->timeline && i < capture->timeline->slots_used; i++) {
        agreed &= cover(&totals->peak_live_bytes, capture->timeline->slots[i].live_bytes);
        agreed &= cover(&totals->peak_held_bytes, capture->timeline->slots[i].held_bytes);
    }
    return cover(&totals->peak_held_bytes, totals->peak_live_bytes) && agreed;
}

char *instant_read(struct capture *capture, int fd, uint64_t start)
{
    uint64_t deadline = now_on(CLOCK_MONOTONIC) + PATIENCE_NS;
    char *problem;
    /* Even damage may pass: a record can come to refer to one that the copy ends before. */
    while (((problem = capture_read_at(capture, fd, start)) || !reconcile(capture)) &&
           now_on(CLOCK_MONOTONIC) < deadline) {
        free(problem);
        capture_free(capture);
    }
    if (!problem && capture->header->state == CAPTURE_RUNNING)
        ((struct capture_header *)capture->buffer)->end_ns = now_on(CLOCK_REALTIME);
    return problem;
}
