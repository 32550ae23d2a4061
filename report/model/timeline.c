#include "model/timeline.h"

#include "base/amount.h"

uint64_t timeline_duration(const struct capture *capture)
{
    const struct capture_header *header = capture->header;
    if (header->end_ns > header->start_ns)
        return header->end_ns - header->start_ns;
    return capture->timeline ? capture->timeline->slots_used * capture->timeline->slot_ns : 0;
}

static void raise_point(struct capture_slot *point, struct capture_slot other)
{
    keep_largest(&point->live_bytes, other.live_bytes);
    keep_largest(&point->held_bytes, other.held_bytes);
}

void timeline_read(struct timeline *timeline, const struct capture *capture)
{
    const struct capture_timeline *record = capture->timeline;
    *timeline = (struct timeline){0};
    if (!record || !record->slots_used)
        return;

    /* The slots end with the last allocation or free, and the run may go on long after it. */
    uint64_t duration = timeline_duration(capture);
    uint64_t last = (duration - 1) / record->slot_ns;
    if (last < record->slots_used)
        last = record->slots_used - 1;
    unsigned halvings = 0;
    while (last >> halvings >= CAPTURE_SLOTS)
        halvings++;
    timeline->step_ns = record->slot_ns << halvings;
    timeline->count = (last >> halvings) + 1;
    timeline->points = allocate(timeline->count, sizeof *timeline->points);

    for (size_t i = 0; i < record->slots_used; i++)
        raise_point(&timeline->points[i >> halvings], record->slots[i]);
    const struct capture_totals *totals = &capture->header->totals;
    for (size_t i = (record->slots_used - 1) >> halvings; i < timeline->count; i++)
        raise_point(&timeline->points[i],
                    (struct capture_slot){totals->live_bytes, totals->held_bytes});
}

size_t timeline_peak(const struct timeline *timeline)
{
    size_t peak = 0;
    for (size_t i = 1; i < timeline->count; i++) {
        if (timeline->points[i].live_bytes > timeline->points[peak].live_bytes)
            peak = i;
    }
    return peak;
}
