#include "record/kernels.h"

#include "base/lock.h"
#include "record/capture_writer.h"

#include <stdatomic.h>

static struct hashmap library_handles;
static atomic_uint epoch = 1; /* odd, so never that of an empty cache */

struct capture_kernel *kernels_cached(const struct kernel_cache *cache, uintptr_t handle)
{
    return SELDOM(cache->epoch != epoch) ? NULL : hashmap_probe(&cache->by_handle, handle)->item;
}

static struct capture_kernel *intern(struct kernel_cache *cache, const char *name, bool vital)
{
    size_t length = strnlen(name, CAPTURE_MAX_TEXT - 1);
    struct capture_kernel *record = bytemap_find(cache->by_name, name, length);
    if (record)
        return record;
    record = capture_reserve(CAPTURE_KERNEL, sizeof *record + length + 1, vital);
    if (!record)
        return NULL;
    memcpy(record->name, name, length);
    if (!bytemap_add(&cache->by_name, name, length, record)) {
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
        return NULL;
    }
    capture_commit(record);
    return record;
}

/* Without memory, the handle's name is only asked for again. */
static void remember(struct kernel_cache *cache, uintptr_t handle, struct capture_kernel *record)
{
    unsigned now = epoch;
    if (cache->epoch != now)
        hashmap_clear(&cache->by_handle);
    bool known =
        hashmap_find(&cache->by_handle, handle) || hashmap_add(&cache->by_handle, handle, record);
    cache->epoch = known ? now : 0;
}

struct capture_kernel *kernels_named(struct kernel_cache *cache, uintptr_t handle, const char *name)
{
    static struct capture_kernel unrecorded;
    global_lock();
    struct capture_kernel *record = intern(cache, name, false);
    if (!record)
        record = intern(cache, "(kernels that did not fit)", true);
    global_unlock();
    if (!record)
        return &unrecorded;
    remember(cache, handle, record);
    return record;
}

void kernels_forget_handles(void)
{
    epoch += 2;
}

void kernels_note_library_handle(uintptr_t handle)
{
    global_lock();
    if (!hashmap_find(&library_handles, handle))
        hashmap_add(&library_handles, handle, &library_handles);
    global_unlock();
}

bool kernels_is_library_handle(uintptr_t handle)
{
    global_lock();
    bool found = hashmap_find(&library_handles, handle);
    global_unlock();
    return found;
}
