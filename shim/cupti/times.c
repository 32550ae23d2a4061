#include "cupti/times.h"

#include "base/bytemap.h"
#include "base/lock.h"
#include "record/capture_writer.h"

#include <stdio.h>

static struct bytemap *tables[CAPTURE_HOST_CALL + 1];
static struct capture_timing_status *_Atomic status;

bool times_open(void)
{
    struct capture_timing_status *record =
        capture_reserve(CAPTURE_TIMING_STATUS, sizeof *record, true);
    if (record)
        capture_commit(record);
    status = record;
    return record != NULL;
}

static struct capture_timing *intern(enum capture_timing_of of, const char *name, size_t length)
{
    struct capture_timing *record = bytemap_find(tables[of], name, length);
    if (record)
        return record;
    record = capture_reserve(CAPTURE_TIMING, sizeof *record + length + 1, false);
    if (!record || !bytemap_add(&tables[of], name, length, record))
        return NULL;
    record->of = of;
    record->least_ns = UINT64_MAX;
    memcpy(record->name, name, length);
    capture_commit(record);
    return record;
}

void times_add(enum capture_timing_of of, const char *name, uint64_t ns)
{
    if (!status)
        return;
    /* A call goes by the name that its caller wrote, without _v2 or _ptsz. */
    size_t length =
        of == CAPTURE_HOST_CALL ? strcspn(name, "_") : strnlen(name, CAPTURE_MAX_TEXT - 1);
    global_lock();
    struct capture_timing *record = intern(of, name, length);
    if (record) {
        record->least_ns = ns < record->least_ns ? ns : record->least_ns;
        record->most_ns = ns > record->most_ns ? ns : record->most_ns;
        record->total_ns += ns;
        record->calls++;
    } else {
        status->dropped++;
    }
    global_unlock();
}

void times_drop(uint64_t count)
{
    global_lock();
    if (status)
        status->dropped += count;
    global_unlock();
}

void times_drop_at_least(uint64_t count)
{
    global_lock();
    if (status && status->dropped < count)
        status->dropped = count;
    global_unlock();
}

void times_explain(const char *problem)
{
    if (status)
        snprintf(status->problem, sizeof status->problem, "%s", problem);
}
