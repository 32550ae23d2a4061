#include "kernels.h"

#include "books.h"
#include "capture.h"
#include "table.h"

#include <stdlib.h>

struct kernel {
    struct capture_kernel *record;
    UT_hash_handle hh;
};

struct library_handle {
    uintptr_t handle;
    UT_hash_handle hh;
};

static struct library_handle *library_handles;
static atomic_uint epoch = 1; /* odd, so never that of an empty cache */

struct capture_kernel *kernels_cached(const struct kernel_cache *cache, uintptr_t handle)
{
    return SELDOM(cache->epoch != epoch) ? NULL : index_probe(&cache->by_handle, handle)->item;
}

static struct capture_kernel *intern(struct kernel_cache *cache, const char *name, bool vital)
{
    size_t length = strnlen(name, CAPTURE_MAX_TEXT - 1);
    struct kernel *kernel;
    HASH_FIND(hh, cache->by_name, name, length, kernel);
    if (kernel)
        return kernel->record;
    struct capture_kernel *record =
        capture_reserve(CAPTURE_KERNEL, sizeof *record + length + 1, vital);
    if (!record)
        return NULL;
    memcpy(record->name, name, length);

    kernel = calloc(1, sizeof *kernel);
    if (kernel)
        HASH_ADD_KEYPTR(hh, cache->by_name, record->name, length, kernel);
    if (!kernel || !HASH_ADDED(kernel)) {
        capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
        free(kernel);
        return NULL;
    }
    capture_commit(record);
    return kernel->record = record;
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

static struct library_handle *find_library_handle(uintptr_t handle)
{
    struct library_handle *entry;
    HASH_FIND(hh, library_handles, &handle, sizeof handle, entry);
    return entry;
}

void kernels_note_library_handle(uintptr_t handle)
{
    books_lock();
    struct library_handle *entry = find_library_handle(handle) ? NULL : calloc(1, sizeof *entry);
    if (entry) {
        entry->handle = handle;
        HASH_ADD(hh, library_handles, handle, sizeof handle, entry);
        if (!HASH_ADDED(entry))
            free(entry);
    }
    books_unlock();
}

bool kernels_is_library_handle(uintptr_t handle)
{
    books_lock();
    bool found = find_library_handle(handle) != NULL;
    books_unlock();
    return found;
}
