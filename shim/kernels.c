#include "kernels.h"

#include "books.h"
#include "capture.h"
#include "table.h"

#include <stdlib.h>

enum {
    CACHE_BITS = 10,
};

struct kernel_cache {
    struct kernel *by_name;
    struct slot {
        uintptr_t handle;
        struct capture_kernel *record;
        unsigned epoch;
    } slots[1 << CACHE_BITS];
};

struct kernel {
    struct capture_kernel *record;
    UT_hash_handle hh;
};

struct library_handle {
    uintptr_t handle;
    UT_hash_handle hh;
};

static struct library_handle *library_handles;
static atomic_uint epoch = 1;

static size_t slot_of(uintptr_t handle)
{
    return handle * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS);
}

struct capture_kernel *kernels_cached(const struct kernel_cache *cache, uintptr_t handle)
{
    if (SELDOM(!cache))
        return NULL;
    const struct slot *slot = &cache->slots[slot_of(handle)];
    return SELDOM(slot->handle != handle) || SELDOM(slot->epoch != epoch) ? NULL : slot->record;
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

struct capture_kernel *kernels_named(struct kernel_cache **cache, uintptr_t handle,
                                     const char *name)
{
    static struct capture_kernel unrecorded;
    if (!*cache && !(*cache = calloc(1, sizeof **cache))) {
        capture_note_gap(CAPTURE_GAP_HOST_MEMORY);
        return &unrecorded;
    }
    books_lock();
    struct capture_kernel *record = intern(*cache, name, false);
    if (!record)
        record = intern(*cache, "(kernels that did not fit)", true);
    books_unlock();
    if (!record)
        return &unrecorded;
    (*cache)->slots[slot_of(handle)] = (struct slot){handle, record, epoch};
    return record;
}

void kernels_forget_handles(void)
{
    epoch++;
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
