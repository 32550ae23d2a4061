/* The GPU's work comes in buffers of activity records. Driver calls come from callbacks instead,
 * which run on the calling thread: only there can the library's own calls be told from the
 * program's. */
#include "cupti/activity.h"

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/lock.h"
#include "base/state.h"
#include "cache/clear.h"
#include "cache/order.h"
#include "cache/stream_capture.h"
#include "cupti/load.h"
#include "cupti/times.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLEARING "(gpushim: clearing freed blocks)"

enum {
    /* Small, since CUPTI holds a buffer back while any of its 300 or so kernels is unfinished. */
    BUFFER_SIZE = 64 << 10,
};

static struct lock sets_lock = LOCK_WITH_RANK(LOCK_PRIVATE);
static struct hashmap own_streams, lent_buffers;

static void *subscriber;
static atomic_bool closed;
static _Atomic uint64_t kernels_timed;

static const enum cupti_kind activities[] = {CUPTI_KERNEL, CUPTI_COPY, CUPTI_MEMSET,
                                             CUPTI_PEER_COPY};

static const char *const copy_names[] = {
    "(copy)",
    "(copy host to device)",
    "(copy device to host)",
    "(copy host to array)",
    "(copy array to host)",
    "(copy array to array)",
    "(copy array to device)",
    "(copy device to array)",
    "(copy device to device)",
    "(copy host to host)",
    "(copy between devices)",
};

static bool insert(struct hashmap *set, uint64_t key)
{
    lock_take(&sets_lock);
    bool inserted = hashmap_find(set, key) || hashmap_add(set, key, set);
    lock_release(&sets_lock);
    return inserted;
}

static bool erase(struct hashmap *set, uint64_t key)
{
    lock_take(&sets_lock);
    bool found = hashmap_find(set, key);
    if (found)
        hashmap_remove(set, key);
    lock_release(&sets_lock);
    return found;
}

static uint64_t stream_key(uint32_t context, uint32_t stream)
{
    return (uint64_t)context << 32 | stream;
}

static bool is_clearing(const struct cupti_record *record)
{
    lock_take(&sets_lock);
    bool found = hashmap_find(&own_streams, stream_key(record->context, record->stream)) != NULL;
    lock_release(&sets_lock);
    return found;
}

static void note_if_clearing(const struct cupti_call *call)
{
    if (strcmp(call->name, "cuMemsetD8Async") != 0 && strcmp(call->name, "cuMemsetD32Async") != 0)
        return;
    CUstream stream = ((const struct cupti_memset_arguments *)call->arguments)->stream;
    FOR_EACH_CONTEXT (context) {
        uint32_t context_number, stream_number;
        if (order_is_own_stream(context, stream) &&
            cupti.GetContextId(call->context, &context_number) == CUPTI_OK &&
            cupti.GetStreamIdEx(call->context, stream, 0, &stream_number) == CUPTI_OK)
            insert(&own_streams, stream_key(context_number, stream_number));
    }
}

/* Inside a hook the call is the library's own, or one that the hook times as a whole. */
static void on_call(void *unused, uint32_t domain, uint32_t id, const struct cupti_call *call)
{
    static THREAD_LOCAL uint64_t began;
    (void)unused, (void)id;
    if (domain != CUPTI_DRIVER_CALLS || !call->name || state_phase() != PHASE_RUNNING)
        return;
    if (state_inside()) {
        if (call->site == CUPTI_CALL_BEGINS)
            note_if_clearing(call);
    } else if (call->site == CUPTI_CALL_BEGINS) {
        began = clock_now();
    } else if (began) {
        state_set_inside(true);
        times_add(CAPTURE_HOST_CALL, call->name, clock_now() - began);
        state_set_inside(false);
        began = 0;
    }
}

static void add_record(const struct cupti_record *record)
{
    const char *name;
    bool programs_kernel = false;
    switch (record->kind) {
    case CUPTI_KERNEL:
        name = ((const struct cupti_kernel *)record)->name;
        programs_kernel = !name || strcmp(name, CLEAR_KERNEL_NAME) != 0;
        name = programs_kernel ? name : CLEARING;
        break;
    case CUPTI_MEMSET:
        name = is_clearing(record) ? CLEARING : "(memset)";
        break;
    case CUPTI_COPY:
    case CUPTI_PEER_COPY:
        name = copy_names[record->direction < LENGTH(copy_names) ? record->direction : 0];
        name = is_clearing(record) ? CLEARING : name;
        break;
    default:
        return;
    }
    if (!record->start_ns || record->end_ns < record->start_ns) {
        times_drop(1);
        return;
    }
    kernels_timed += programs_kernel;
    times_add(programs_kernel ? CAPTURE_GPU_KERNEL : CAPTURE_GPU_COPY,
              name && *name ? name : "(unnamed kernel)", record->end_ns - record->start_ns);
}

static void count_dropped(void)
{
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_OK && dropped)
        times_drop(dropped);
}

/* Without a buffer, CUPTI drops records and counts them. */
static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    bool was_inside = state_set_inside(true);
    *buffer = state_phase() == PHASE_RUNNING ? calloc(1, BUFFER_SIZE) : NULL;
    if (*buffer && !insert(&lent_buffers, (uintptr_t)*buffer)) {
        free(*buffer);
        *buffer = NULL;
    }
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
    state_set_inside(was_inside);
}

/* A buffer may be an earlier client's, which is not ours to free. */
static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    if (closed || state_phase() != PHASE_RUNNING)
        return;
    bool was_inside = state_set_inside(true);
    struct cupti_record *record = NULL;
    int result = CUPTI_NO_MORE_RECORDS;
    while (used && (result = cupti.ActivityGetNextRecord(buffer, used, &record)) == CUPTI_OK)
        add_record(record);
    if (result != CUPTI_NO_MORE_RECORDS) /* it stopped at an incomplete record */
        times_drop(1);
    count_dropped();
    if (erase(&lent_buffers, (uintptr_t)buffer))
        free(buffer);
    state_set_inside(was_inside);
}

static void disable(size_t count)
{
    for (size_t i = 0; i < count; i++)
        cupti.ActivityDisable(activities[i]);
}

/* Subscribing comes first: it is how CUPTI's clients find out about each other. */
bool activity_attach(char *problem, size_t room)
{
    int result = cupti.Subscribe(&subscriber, on_call, NULL);
    if (result == CUPTI_OK) {
        size_t enabled = 0;
        result = cupti.ActivityRegisterCallbacks(lend, take_back);
        while (result == CUPTI_OK && enabled < LENGTH(activities))
            result = cupti.ActivityEnable(activities[enabled++]);
        if (result == CUPTI_OK)
            result = cupti.EnableDomain(1, subscriber, CUPTI_DRIVER_CALLS);
        if (result == CUPTI_OK)
            return true;
        disable(enabled);
        cupti.Unsubscribe(subscriber);
    }
    const char *text = NULL;
    cupti.GetResultString(result, &text);
    if (result == CUPTI_TAKEN)
        snprintf(problem, room, "another profiler or a debugger holds CUPTI");
    else
        snprintf(problem, room, "CUPTI failed with error %d (%s)", result, text ? text : "unknown");
    return false;
}

/* Another thread may have a stream capture open. */
static void flush(uint32_t what)
{
    CUstreamCaptureMode mode = stream_capture_relax();
    cupti.ActivityFlushAll(what);
    stream_capture_restore(mode);
    count_dropped();
}

void activity_flush(void)
{
    flush(CUPTI_FLUSH_FINISHED);
}

bool activity_close(uint64_t launches)
{
    flush(CUPTI_FLUSH_ALL);
    closed = true;
    uint64_t timed = kernels_timed;
    if (timed >= launches)
        return true;
    times_drop_at_least(launches - timed);
    lock_take(&sets_lock);
    bool all_returned = !lent_buffers.count;
    lock_release(&sets_lock);
    return all_returned;
}

void activity_detach(uint64_t launches)
{
    disable(LENGTH(activities));
    activity_close(launches);
    cupti.Unsubscribe(subscriber);
}
