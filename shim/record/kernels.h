/* Launch counters, one per thread and kernel name, so that counting needs no locked instruction.
 * No lock is held on entry. */
#pragma once

#include "base/bytemap.h"
#include "base/hashmap.h"
#include "record/floors.h"
#include "shared/capture_format.h"

#include <stdbool.h>
#include <stdint.h>

/* A thread's own map from handles to counters. */
struct kernel_cache {
    struct hashmap by_handle;
    struct bytemap *by_name;
    unsigned epoch; /* 0 while by_handle has no slots */
};

/* NULL if the handle is new to this thread. */
struct capture_kernel *kernels_cached(const struct kernel_cache *cache, uintptr_t handle);

/* Only the thread whose counter it is may call it. */
static inline void kernels_count(struct capture_kernel *kernel)
{
    uint64_t launches = __atomic_load_n(&kernel->launches, __ATOMIC_RELAXED);
    __atomic_store_n(&kernel->launches, launches + 1, __ATOMIC_RELAXED);
    floors_note_launch(launches);
}

/* Never NULL. Remembers the handle in the cache. */
struct capture_kernel *kernels_named(struct kernel_cache *cache, uintptr_t handle,
                                     const char *name);

/* Call it before and after any call that may give a handle to another kernel. */
void kernels_forget_handles(void);

/* A launch takes a CUfunction or a CUkernel, and each has its own call for the name. Guessing wrong
 * is an error that compute-sanitizer would blame on the program. */
void kernels_note_library_handle(uintptr_t handle);
bool kernels_is_library_handle(uintptr_t handle);
