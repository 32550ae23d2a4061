/* The kinds of resource that a site can hold. To add one, append it to enum capture_kind and give
 * it a row here. Code that treats kinds differently reads a column. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>

enum kind_memory {
    KIND_DEVICE_MEMORY,
    KIND_HOST_MEMORY,
};

struct kind {
    const char *name;  /* in JSON, baselines and site ids, so it never changes */
    const char *words; /* completes "4 MiB of ..." */
    enum kind_memory memory;
    bool has_address;    /* otherwise it is a handle, which guard and digest cannot check */
    bool hashed_at_free; /* by digest, which therefore misses a block that is never freed */
};

/* In the header, so that the compiler can fold a column of a known kind. */
static const struct kind kinds[CAPTURE_KINDS] = {
    [CAPTURE_DEVICE] = {"device", "device memory", KIND_DEVICE_MEMORY, .has_address = true,
                        .hashed_at_free = true},
    [CAPTURE_PINNED] = {"pinned", "pinned memory", KIND_HOST_MEMORY, .has_address = true},
    [CAPTURE_MANAGED] = {"managed", "managed memory", KIND_DEVICE_MEMORY, .has_address = true,
                         .hashed_at_free = true},
    [CAPTURE_ASYNC] = {"async", "async memory", KIND_DEVICE_MEMORY, .has_address = true},
    [CAPTURE_VMM] = {"vmm", "VMM memory", KIND_DEVICE_MEMORY, .has_address = false},
    [CAPTURE_ARRAY] = {"array", "array memory", KIND_DEVICE_MEMORY, .has_address = false},
};

static inline bool kind_is_host_memory(enum capture_kind kind)
{
    return kinds[kind].memory == KIND_HOST_MEMORY;
}
