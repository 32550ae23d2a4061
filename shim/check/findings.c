#include "check/findings.h"

#include "base/bytemap.h"
#include "base/hashmap.h"
#include "base/lock.h"
#include "base/settings.h"
#include "record/capture_writer.h"

#include <assert.h>
#include <stdlib.h>

struct recent {
    uint32_t record;
    uint64_t launched_at;
    struct recent *prev, *next;
};

static struct bytemap *by_name;
static struct recent *latest_first;
static uint64_t launches;
static struct bytemap *findings;

struct capture_hunt *findings_status(void)
{
    static struct capture_hunt *status, unrecorded;
    assert(lock_held(LOCK_GLOBAL));
    if (status)
        return status;
    status = capture_reserve(CAPTURE_HUNT, sizeof *status, true);
    if (!status)
        return status = &unrecorded;
    status->check = settings.options.check == CHECK_GUARD ? CAPTURE_GUARD : CAPTURE_DIGESTS;
    capture_commit(status);
    return status;
}

/* The map's pointer is the count itself. */
uint64_t findings_next_ordinal(uint32_t record)
{
    static struct hashmap counts;
    uintptr_t count = (uintptr_t)hashmap_find(&counts, record);
    if (count)
        hashmap_probe(&counts, record)->item = (void *)(count + 1);
    else if (!hashmap_add(&counts, record, (void *)1))
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
    return count;
}

uint64_t findings_launches(void)
{
    return launches;
}

void findings_note_launch(const struct capture_kernel *kernel)
{
    assert(lock_held(LOCK_GLOBAL));
    launches++;
    if (!capture_reference(kernel))
        return;
    struct recent *recent = bytemap_find(by_name, kernel->name, strlen(kernel->name));
    if (recent) {
        DL_DELETE(latest_first, recent);
    } else {
        recent = calloc(1, sizeof *recent);
        if (!recent || !bytemap_add(&by_name, kernel->name, strlen(kernel->name), recent)) {
            free(recent);
            return;
        }
        recent->record = capture_reference(kernel);
    }
    recent->launched_at = launches;
    DL_PREPEND(latest_first, recent);
}

void findings_list_kernels(uint64_t since, uint32_t *kernels, size_t room)
{
    const struct recent *recent = latest_first;
    for (; recent && recent->launched_at > since && room; recent = recent->next, room--)
        *kernels++ = recent->record;
}

void findings_add(struct capture_finding finding)
{
    assert(lock_held(LOCK_GLOBAL));
    const uint32_t key[] = {finding.bug, finding.site, finding.stack, finding.freed_stack,
                            finding.culprit ? finding.kernels[0] : 0};
    struct capture_finding *record = bytemap_find(findings, key, sizeof key);
    if (record) {
        record->count++;
        return;
    }
    record = capture_reserve(CAPTURE_FINDING, sizeof *record, false);
    if (!record)
        return;
    finding.record = record->record;
    finding.count = 1;
    *record = finding;
    capture_commit(record);
    bytemap_add(&findings, key, sizeof key, record);
}

void findings_unchecked(enum capture_bug why, const struct capture_site *site)
{
    findings_add((struct capture_finding){.bug = why, .site = capture_reference(site)});
}
