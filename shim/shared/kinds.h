/* The kinds of resource that a site can hold. To add one, append it to enum capture_kind and give
 * it a row here. Code that treats kinds differently reads a column. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>

enum kind_class {
    KIND_BLOCK,  /* memory that the program allocated. Only this counts in the totals */
    KIND_OBJECT, /* anything else that it has to release */
    KIND_DRIVER, /* memory that the driver took by itself, which is never a leak */
    KIND_POOLED, /* a block inside someone else's pool. Alive at exit, it is no leak */
};

enum kind_memory {
    KIND_DEVICE_MEMORY,
    KIND_HOST_MEMORY,
};

struct kind {
    const char *name;  /* in JSON, baselines and site ids, so it never changes */
    const char *words; /* completes "4 MiB of ...", or for an object "1 ..." */
    enum kind_memory memory;
    enum kind_class class;
    bool is_measured;    /* its bytes are what the driver took while making it, and may be 0 */
    bool has_address;    /* otherwise it is a handle, which guard and digest cannot check */
    bool hashed_at_free; /* by digest, which therefore misses a block that is never freed */
    const char *plural;  /* of an object's words, where adding an s would be wrong */
    const char *release; /* the call that releases an object */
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
    [CAPTURE_STREAM] = {"stream", "stream", .class = KIND_OBJECT, .is_measured = true,
                        .release = "cudaStreamDestroy"},
    [CAPTURE_EVENT] = {"event", "event", .class = KIND_OBJECT, .is_measured = true,
                       .release = "cudaEventDestroy"},
    [CAPTURE_GRAPH] = {"graph", "graph", .class = KIND_OBJECT, .is_measured = true,
                       .release = "cudaGraphDestroy, or cudaGraphExecDestroy if instantiated"},
    [CAPTURE_CODE] = {"module", "module", .class = KIND_OBJECT, .is_measured = true,
                      .release = "cuModuleUnload or cuLibraryUnload"},
    [CAPTURE_TEXTURE] = {"texture", "texture or surface", .class = KIND_OBJECT, .is_measured = true,
                         .plural = "textures or surfaces",
                         .release = "cudaDestroyTextureObject or cudaDestroySurfaceObject"},
    [CAPTURE_CONTEXT] = {"context", "context", .class = KIND_OBJECT, .is_measured = true,
                         .release = "cuCtxDestroy or cuGreenCtxDestroy"},
    [CAPTURE_MEMPOOL] = {"mempool", "memory pool", .class = KIND_OBJECT, .is_measured = true,
                         .release = "cudaMemPoolDestroy"},
    [CAPTURE_REGISTERED] = {"registered", "host registration", KIND_HOST_MEMORY,
                            .class = KIND_OBJECT, .release = "cudaHostUnregister"},
    [CAPTURE_IPC] = {"ipc", "IPC mapping", .class = KIND_OBJECT,
                     .release = "cudaIpcCloseMemHandle"},
    [CAPTURE_EXTERNAL] = {"external", "external or graphics resource", .class = KIND_OBJECT,
                          .release = "cudaDestroyExternalMemory, cudaDestroyExternalSemaphore or "
                                     "cudaGraphicsUnregisterResource"},
    [CAPTURE_RESERVATION] = {"reservation", "address reservation", .class = KIND_OBJECT,
                             .release = "cuMemAddressFree"},
    [CAPTURE_DRIVER] = {"driver", "the driver's own memory", .class = KIND_DRIVER},
    [CAPTURE_POOLED] = {"pooled", "pooled memory", .class = KIND_POOLED},
};

typedef uint32_t kind_set;
#define KIND_BIT(kind) ((kind_set)1 << (kind))

static inline kind_set kinds_of_class(enum kind_class class)
{
    kind_set set = 0;
    for (enum capture_kind kind = 0; kind < CAPTURE_KINDS; kind++)
        set |= kinds[kind].class == class ? KIND_BIT(kind) : 0;
    return set;
}

static inline bool kind_is_block(enum capture_kind kind)
{
    return kinds[kind].class == KIND_BLOCK;
}

static inline bool kind_is_object(enum capture_kind kind)
{
    return kinds[kind].class == KIND_OBJECT;
}

static inline bool kind_is_pooled(enum capture_kind kind)
{
    return kinds[kind].class == KIND_POOLED;
}

/* Whether it is counted in bytes and blocks, in the totals or not. */
static inline bool kind_is_memory(enum capture_kind kind)
{
    return kind_is_block(kind) || kind_is_pooled(kind);
}

static inline bool kind_can_leak(enum capture_kind kind)
{
    return kind_is_block(kind) || kind_is_object(kind);
}

static inline bool kind_is_host_memory(enum capture_kind kind)
{
    return kinds[kind].memory == KIND_HOST_MEMORY;
}

/* Whether what a context's end took from the site was leaked. Programs commonly load a module once
 * for each context, and leave it to the context to unload. */
static inline bool site_leaks_reclaimed(const struct capture_site *site)
{
    return site->kind != CAPTURE_CODE || site->peak_live_blocks > 1;
}
