#include "record/timeline.h"

#include "base/clock.h"
#include "base/lock.h"
#include "record/capture_writer.h"

#include <assert.h>

#define FIRST_SLOT_NS (16 * MICROSECOND)

static struct capture_slot nowhere;
static struct {
    struct capture_timeline *record;
    struct capture_slot *slot;
    uint64_t start, now;
} timeline = {.slot = &nowhere};

uint64_t timeline_now(void)
{
    return timeline.now;
}

struct capture_slot *timeline_slot(void)
{
    return timeline.slot;
}

void timeline_open(void)
{
    timeline.start = clock_now();
    struct capture_timeline *record = capture_reserve(CAPTURE_TIMELINE, sizeof *record, false);
    if (!record)
        return;
    record->slot_ns = FIRST_SLOT_NS;
    record->slots_used = 1;
    capture_commit(record);
    timeline.record = record;
    timeline.slot = record->slots;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void merge_neighbours(struct capture_timeline *record)
{
    struct capture_slot *slots = record->slots;
    for (size_t i = 0; i < CAPTURE_SLOTS; i++) {
        slots[i] = i >= CAPTURE_SLOTS / 2
                       ? (struct capture_slot){0}
                       : (struct capture_slot){
                             larger(slots[2 * i].live_bytes, slots[2 * i + 1].live_bytes),
                             larger(slots[2 * i].held_bytes, slots[2 * i + 1].held_bytes)};
    }
    record->slots_used = (record->slots_used + 1) / 2;
    record->slot_ns *= 2;
}

void timeline_advance(uint64_t time)
{
    assert(lock_held(LOCK_GLOBAL));
    struct capture_timeline *record = timeline.record;
    if (time > timeline.start + timeline.now)
        timeline.now = time - timeline.start;
    if (!record || timeline.now < record->slots_used * record->slot_ns)
        return;
    while (timeline.now >= CAPTURE_SLOTS * record->slot_ns)
        merge_neighbours(record);
    size_t present = timeline.now / record->slot_ns;
    for (; record->slots_used <= present; record->slots_used++)
        record->slots[record->slots_used] =
            (struct capture_slot){capture->totals.live_bytes, capture->totals.held_bytes};
    timeline.slot = &record->slots[present];
}
