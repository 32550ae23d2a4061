/* A site's marks form a staircase. At each of its allocations:
 *
 * 1. The marks above its present level are removed, because they were no floor.
 * 2. If it is above the top mark and the program has moved on, it gets a new mark.
 * 3. If there is no room for that, the mark that says least is dropped. */
#include "record/floors.h"

#include "base/clock.h"
#include "base/lock.h"
#include "record/capture_writer.h"
#include "record/timeline.h"
#include "shared/kinds.h"

#include <assert.h>
#include <string.h>

/* A program that neither frees nor launches has moved on after this long. */
#define PAUSE_NS (500 * MICROSECOND)

static struct capture_progress nowhere;
struct floors_state floors = {.progress = &nowhere};

void floors_open(void)
{
    struct capture_progress *record = capture_reserve(CAPTURE_PROGRESS, sizeof *record, false);
    if (!record)
        return;
    capture_commit(record);
    floors.progress = record;
}

static uint64_t progress_now(void)
{
    return floors.progress->turns + __atomic_load_n(&floors.progress->launches, __ATOMIC_RELAXED);
}

SLOW void floors_follow(struct capture_site *site)
{
    assert(lock_held(LOCK_GLOBAL));
    if (site->floors || site->allocations < CAPTURE_UNMARKED || !capture_reference(site))
        return;
    struct capture_floors *record = capture_reserve(CAPTURE_FLOORS, sizeof *record, false);
    if (!record)
        return;
    record->site = capture_reference(site);
    record->latest = progress_now();
    capture_commit(record);
    site->floors = capture_reference(record);
}

static void note_fall(struct capture_floors *record, uint64_t length)
{
    uint64_t shorter = length < record->longest_fall ? length : record->longest_fall;
    if (shorter > record->second_fall)
        record->second_fall = shorter;
    if (length > record->longest_fall)
        record->longest_fall = length;
}

/* Drops the mark whose neighbours are closest, so that the rest stay evenly spread. */
SLOW static void thin_out(struct capture_floors *record)
{
    struct capture_mark *marks = record->marks;
    uint64_t least_progress = UINT64_MAX, least_ns = UINT64_MAX;
    size_t dropped = 1;
    for (size_t i = 1; i + 1 < CAPTURE_MARKS; i++) {
        uint64_t progress = marks[i + 1].progress - marks[i - 1].progress;
        uint64_t ns = marks[i + 1].ns - marks[i - 1].ns;
        if (progress < least_progress || (progress == least_progress && ns < least_ns)) {
            least_progress = progress;
            least_ns = ns;
            dropped = i;
        }
    }
    record->count--;
    memmove(marks + dropped, marks + dropped + 1, (record->count - dropped) * sizeof *marks);
}

/* Most objects have no bytes, so their level is their number. */
static int compare_level(const struct capture_site *site, const struct capture_mark *mark)
{
    bool counted = kind_is_object(site->kind);
    uint64_t now = counted ? site->live_blocks : site->live_bytes;
    uint64_t then = counted ? mark->blocks : mark->bytes;
    return (now > then) - (now < then);
}

void floors_update(const struct capture_site *site)
{
    assert(lock_held(LOCK_GLOBAL));
    struct capture_floors *record = (struct capture_floors *)((char *)capture + site->floors);
    uint64_t progress = progress_now();
    if (progress - record->latest > record->longest_wait)
        record->longest_wait = progress - record->latest;
    record->latest = progress;

    uint32_t count = record->count;
    while (count && compare_level(site, &record->marks[count - 1]) < 0)
        count--;
    if (count < record->count)
        note_fall(record, progress - record->marks[count].progress);
    record->count = count;

    if (count) {
        const struct capture_mark *top = &record->marks[count - 1];
        if (!compare_level(site, top) ||
            (progress == top->progress && timeline_now() - top->ns < PAUSE_NS))
            return;
    }
    if (count == CAPTURE_MARKS)
        thin_out(record);
    record->marks[record->count] = (struct capture_mark){
        site->live_blocks, site->live_bytes, site->allocations, progress, timeline_now()};
    record->count++;
}
