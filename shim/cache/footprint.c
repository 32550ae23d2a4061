/* 1. A reading asks NVML for this process's memory, which takes 20 to 150 us. Without NVML it asks
 *    the driver for the whole device's, and only the changes across our own calls count.
 * 2. A call that takes memory lasts 40 us or more, and one that does not mostly under 10. So a call
 *    is timed, and a reading follows only a slow one.
 * 3. That is compared with the reading before it, which stays good until memory is allocated or
 *    freed. If that happens on another thread meanwhile, nothing is charged to the call.
 * 4. Readings may take 1% of the time. Those that find a new peak are free, since there can only
 *    be so many. */
#include "cache/footprint.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/readable.h"
#include "base/settings.h"
#include "base/sizes.h"
#include "base/state.h"
#include "cache/current.h"
#include "cache/stream_capture.h"
#include "driver/nvml.h"
#include "record/capture_writer.h"
#include "record/ledger.h"
#include "stack/sites.h"

#include <assert.h>
#include <string.h>

#define LEAST_SLOW_CALL (25 * MICROSECOND)
#define MOST_CREDIT (20 * MILLISECOND)
#define SHELF_LIFE (10 * MILLISECOND) /* of a reading: calls that are not measured add up too */
#define TIME_SHARE 100
#define STACK_FOR_NVML (64 << 10) /* it takes 20 KiB */

struct gauge {
    struct capture_footprint *record;
    unsigned pid;       /* for NVML */
    uint64_t level;     /* the latest reading that no change overlapped, or NVML_UNKNOWN */
    uint64_t measured;  /* the sum of the rises across our calls, less the falls */
    uint64_t most_held; /* by the ledger, at any reading */
};

static struct {
    atomic_uint begun, ended; /* changes */
    _Atomic uint64_t open;    /* a bit for each device whose gauge is set up */
    /* The rest is written under the global lock. */
    atomic_uint good_for; /* the count of changes for which the gauges' levels hold */
    uint64_t read_at;     /* the time of those levels */
    uint64_t credit_from; /* the credit is 1% of the time since then */
    struct gauge gauges[MAX_DEVICES];
} footprint;

bool footprint_is_wanted(void)
{
    return *settings.options.output || strcmp(settings.options.report, "none") != 0;
}

/* Of begins and ends. */
static unsigned count_changes(void)
{
    return footprint.begun + footprint.ended;
}

static bool is_changing(void)
{
    unsigned ended = footprint.ended;
    return footprint.begun != ended;
}

static bool has_credit(uint64_t now)
{
    assert(lock_held(LOCK_GLOBAL));
    if (footprint.credit_from + TIME_SHARE * MOST_CREDIT < now)
        footprint.credit_from = now - TIME_SHARE * MOST_CREDIT;
    return footprint.credit_from < now;
}

/* NVML_UNKNOWN if it cannot be had. */
static uint64_t ask(int ordinal, unsigned pid)
{
    if (pid)
        return readable_stack_left() < STACK_FOR_NVML ? NVML_UNKNOWN : nvml_bytes_of(ordinal, pid);
    size_t free, total;
    const struct context *context = current_context();
    return context && context->device->ordinal == ordinal && !DRIVER(cuMemGetInfo_v2)(&free, &total)
               ? total - free
               : NVML_UNKNOWN;
}

/* Returns whether it is a new peak. */
static bool publish(struct gauge *gauge, uint64_t level, uint64_t held)
{
    struct capture_footprint *record = gauge->record;
    gauge->most_held = held > gauge->most_held ? held : gauge->most_held;
    record->last = (struct capture_reading){gauge->pid ? level : held + gauge->measured, held};
    if (record->last.bytes <= record->peak.bytes)
        return false;
    record->peak = record->last;
    return true;
}

enum occasion {
    BEFORE_CALL,
    AFTER_CALL, /* and the levels are from just before it */
    OTHERWISE,
};

/* Reads every device. Returns by how much the levels rose, or 0 if a change overlapped. */
static size_t take_readings(enum occasion occasion, unsigned changes)
{
    uint64_t began = clock_now();
    bool quiet = !is_changing(), peaked = false;
    size_t risen = 0;
    for (uint64_t left = footprint.open; left && !state_exiting(); left &= left - 1) {
        int ordinal = __builtin_ctzll(left);
        struct gauge *gauge = &footprint.gauges[ordinal];
        uint64_t level = ask(ordinal, gauge->pid);
        global_lock();
        quiet &= count_changes() == changes;
        bool comparable = quiet && level != NVML_UNKNOWN && gauge->level != NVML_UNKNOWN;
        /* Without NVML, a change for which none of our calls accounts may be another process's. */
        if (comparable && !gauge->pid && occasion == BEFORE_CALL && footprint.good_for == changes &&
            level != gauge->level)
            gauge->record->source = CAPTURE_FROM_NOWHERE;
        if (level != NVML_UNKNOWN && gauge->record->source != CAPTURE_FROM_NOWHERE) {
            if (comparable && occasion == AFTER_CALL) {
                int64_t rise = (int64_t)(level - gauge->level);
                risen += rise > 0 ? (size_t)rise : 0;
                int64_t sum = (int64_t)gauge->measured + rise;
                gauge->measured = sum > 0 ? (uint64_t)sum : 0;
            }
            peaked |= publish(gauge, level, ledger_held_on(ordinal));
        }
        gauge->level = quiet ? level : NVML_UNKNOWN;
        global_unlock();
    }
    uint64_t now = clock_now();
    global_lock();
    if (quiet) {
        footprint.good_for = changes;
        footprint.read_at = now;
    }
    if (!peaked || !risen)
        footprint.credit_from += TIME_SHARE * (now - began);
    global_unlock();
    return quiet ? risen : 0;
}

void footprint_read_now(void)
{
    if (footprint.open)
        take_readings(OTHERWISE, count_changes());
}

/* The peak is just before the first free that follows it. */
static void read_if_at_peak(void)
{
    bool at_peak = false;
    global_lock();
    for (uint64_t left = footprint.open; left; left &= left - 1) {
        int ordinal = __builtin_ctzll(left);
        at_peak |= ledger_held_on(ordinal) > footprint.gauges[ordinal].most_held;
    }
    at_peak = at_peak && has_credit(clock_now());
    global_unlock();
    if (at_peak)
        footprint_read_now();
}

void footprint_change_begin(bool frees)
{
    if (frees && footprint.open)
        read_if_at_peak();
    footprint.begun++;
}

void footprint_change_end(void)
{
    footprint.ended++;
}

void footprint_note_unmeasured(void)
{
    /* A locked increment would cost a PyTorch step 0.1%, and mostly there is no reading to spoil.
     */
    if (footprint.good_for == count_changes() || is_changing()) {
        footprint_change_begin(false);
        footprint_change_end();
    }
}

/* False if it has to be left for a later call. */
static bool open_gauge(int ordinal)
{
    if (readable_stack_left() < STACK_FOR_NVML)
        return false;
    if (footprint.open >> ordinal & 1)
        return true;
    if (!nvml_open_device(ordinal))
        return false;
    footprint_change_begin(false);
    CUstreamCaptureMode mode = stream_capture_relax();
    unsigned pid = nvml_own_pid(ordinal);
    stream_capture_restore(mode);
    footprint_change_end();
    bool shared = !pid && nvml_processes(ordinal, &(uint64_t){0}) > 1;

    global_lock();
    struct gauge *gauge = &footprint.gauges[ordinal];
    if (!gauge->record &&
        (gauge->record = capture_reserve(CAPTURE_FOOTPRINT, sizeof *gauge->record, false))) {
        gauge->pid = pid;
        gauge->level = NVML_UNKNOWN;
        gauge->record->device = ordinal;
        gauge->record->source = pid      ? CAPTURE_FROM_NVML
                                : shared ? CAPTURE_FROM_NOWHERE
                                         : CAPTURE_FROM_ESTIMATE;
        capture_commit(gauge->record);
        footprint.open |= UINT64_C(1) << ordinal;
    }
    global_unlock();
    return true;
}

/* What the latest reading leaves beside the ledger's blocks. */
static uint64_t untracked_on(int ordinal)
{
    global_lock();
    const struct capture_footprint *record = footprint.gauges[ordinal].record;
    struct capture_reading last = record ? record->last : (struct capture_reading){0};
    global_unlock();
    return excess(last.bytes, last.held_bytes);
}

/* The runtime makes a context by a private route, so there may be no reading from just before. */
SLOW static size_t measure_context(struct context *context)
{
    int ordinal = context->device->ordinal;
    uint64_t id = context->id;
    if (!open_gauge(ordinal) || atomic_exchange(&context->measured_id, id) == id)
        return 0;
    uint64_t before = untracked_on(ordinal);
    unsigned changes = count_changes();
    bool quiet = !is_changing();
    take_readings(OTHERWISE, changes);
    uint64_t after = untracked_on(ordinal);
    return quiet && changes == count_changes() ? excess(after, before) : 0;
}

static void charge(const struct frame *frame, enum capture_cause cause, size_t bytes,
                   const struct context *context)
{
    struct stack *stack = stacks_find_and_lock(frame);
    struct capture_site *site = sites_find_for_driver(stack, cause, context_ordinal(context));
    if (site) {
        site->allocations++;
        site->bytes += bytes;
    }
    global_unlock();
}

void footprint_charge(const struct frame *frame, enum capture_cause cause, size_t bytes)
{
    if (bytes)
        charge(frame, cause, bytes, current_context());
}

void footprint_meet(const struct frame *frame, struct context *context)
{
    if (!context || context->measured_id == context->id || !footprint_is_wanted())
        return;
    size_t bytes = measure_context(context);
    if (bytes)
        charge(frame, CAPTURE_FOR_CONTEXT, bytes, context);
}

struct measurement footprint_begin(const struct frame *frame)
{
    if (state_exiting() || !footprint_is_wanted())
        return (struct measurement){0};
    struct context *context = current_context();
    footprint_meet(frame, context);
    uint64_t now = clock_now();
    unsigned changes = count_changes();
    global_lock();
    bool estimates = context && !footprint.gauges[context->device->ordinal].pid;
    bool fresh =
        !estimates && footprint.good_for == changes && now - footprint.read_at < SHELF_LIFE;
    bool reads = !fresh && !is_changing() && has_credit(now);
    if (estimates && !reads)
        footprint.good_for = changes - 1;
    global_unlock();
    if (reads) {
        take_readings(BEFORE_CALL, changes);
        now = clock_now();
    }
    footprint_change_begin(false);
    return (struct measurement){now, changes};
}

size_t footprint_end(struct measurement measurement, struct context *made)
{
    if (!measurement.began)
        return 0;
    footprint_change_end();
    if (made)
        return measure_context(made);
    uint64_t now = clock_now(), duration = now - measurement.began;
    unsigned changes = measurement.changes + 2;
    global_lock();
    bool alone = footprint.good_for == measurement.changes && count_changes() == changes;
    bool slow = duration >= LEAST_SLOW_CALL;
    if (alone && !slow)
        footprint.good_for = changes;
    bool reads = alone && slow && (has_credit(now) || duration > 20 * LEAST_SLOW_CALL);
    global_unlock();
    return reads ? take_readings(AFTER_CALL, changes) : 0;
}
