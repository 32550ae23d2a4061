#include "record/refusals.h"

#include "base/bytemap.h"
#include "base/hashmap.h"
#include "record/capture_writer.h"

static struct hashmap watched;
static struct bytemap *calls;

uint32_t refusals_watch(const void *key, const struct capture_site *site, uint64_t bytes)
{
    struct capture_block *record = hashmap_find(&watched, (uintptr_t)key);
    if (record)
        return capture_reference(record);
    if (!capture_reference(site) ||
        !(record = capture_reserve(CAPTURE_BLOCK, sizeof *record, false)))
        return 0;
    if (!hashmap_add(&watched, (uintptr_t)key, record)) {
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
        return 0;
    }
    record->site = capture_reference(site);
    record->bytes = bytes;
    capture_commit(record);
    return capture_reference(record);
}

void refusals_unwatch(const void *key, bool freed)
{
    struct capture_block *record = hashmap_find(&watched, (uintptr_t)key);
    if (!record)
        return;
    record->state = freed ? CAPTURE_BLOCK_FREED : CAPTURE_BLOCK_RECLAIMED;
    hashmap_remove(&watched, (uintptr_t)key);
}

void refusals_add(uint32_t stack, uint32_t code, const struct capture_held *held, size_t count)
{
    struct {
        uint32_t stack, code;
        struct capture_held held[CAPTURE_MAX_HELD];
    } key = {.stack = stack, .code = code};
    size_t size = count * sizeof *held, key_size = sizeof key - sizeof key.held + size;
    memcpy(key.held, held, size);

    struct capture_refused_call *record = bytemap_find(calls, &key, key_size);
    if (record) {
        record->count++;
        return;
    }
    if (!(record = capture_reserve(CAPTURE_REFUSED_CALL, sizeof *record + size, false)))
        return;
    record->stack = stack;
    record->code = code;
    record->count = 1;
    record->held_count = count;
    memcpy(record->held, held, size);
    capture_commit(record);
    bytemap_add(&calls, &key, key_size, record); /* if that fails, the next gets its own record */
}
