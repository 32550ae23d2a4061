#include "kernels.h"

#include "books.h"
#include "capture.h"
#include "table.h"

static struct index library_handles;
static atomic_uint epoch = 1; /* odd, so never that of an empty cache */

struct capture_kernel *kernels_cached(const struct kernel_cache *cache, uintptr_t handle)
{
    return SELDOM(cache->epoch != epoch) ? NULL : index_probe(&cache->by_handle, handle)->item;
}

static struct capture_kernel *intern(struct kernel_cache *cache, const char *name, bool vital)
{
    size_t length = strnlen(name, CAPTURE_MAX_TEXT - 1);
    struct capture_kernel *record = table_find(cache->by_name, name, length);
    if (record)
        return record;
    record = capture_reserve(CAPTURE_KERNEL, sizeof *record + length + 1, vital);
    if (!record)
        return NULL;
    memcpy(record->name, name, length);
    if (!table_add(&cache->by_name, name, length, record)) {
        capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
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
        index_clear(&cache->by_handle);
    bool known =
        index_find(&cache->by_handle, handle) || index_add(&cache->by_handle, handle, record);
    cache->epoch = known ? now : 0;
}

struct capture_kernel *kernels_named(struct kernel_cache *cache, uintptr_t handle, const char *name)
{
    static struct capture_kernel unrecorded;
    books_lock();
    struct capture_kernel *record = intern(cache, name, false);
    if (!record)
        record = intern(cache, "(kernels that did not fit)", true);
    books_unlock();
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
    books_lock();
    if (!index_find(&library_handles, handle))
        index_add(&library_handles, handle, &library_handles);
    books_unlock();
}

bool kernels_is_library_handle(uintptr_t handle)
{
    books_lock();
    bool found = index_find(&library_handles, handle);
    books_unlock();
    return found;
}
