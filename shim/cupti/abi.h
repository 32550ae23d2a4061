/* The little of CUPTI's interface that the library uses, so that it builds without cupti.h.
 *
 * CUPTI renames its records as they grow, but the fields here have kept their places in every
 * version that cupti_abi_covers. tests/timing/abi.c holds all this against the real headers. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* CUDA 11.4 to 12.9 count up from 15. From 13.0 on, a version reads 130000. */
static inline bool cupti_abi_covers(uint32_t version)
{
    return (version >= 15 && version < 100) || version / 10000 == 13;
}

enum {
    CUPTI_OK = 0,
    CUPTI_NO_MORE_RECORDS = 12,
    CUPTI_TAKEN = 39,

    CUPTI_DRIVER_CALLS = 1, /* a domain of callbacks */
    CUPTI_CALL_BEGINS = 0,
    CUPTI_FLUSH_FINISHED = 0,
    CUPTI_FLUSH_ALL = 1,
};

enum cupti_kind {
    CUPTI_COPY = 1,
    CUPTI_MEMSET = 2,
    CUPTI_KERNEL = 10, /* the concurrent kind: 3 would serialise kernels */
    CUPTI_PEER_COPY = 22,
};

/* How a record of each of those kinds begins. Times are 0 where CUPTI has none. */
struct cupti_record {
    uint32_t kind;
    uint8_t direction; /* of a copy */
    uint8_t skipped[11];
    uint64_t start_ns, end_ns;
    uint32_t device, context, stream; /* of a copy or a memset */
};

struct cupti_kernel {
    struct cupti_record record;
    uint8_t skipped[56];
    const char *name;
};

struct cupti_call {
    uint32_t site;
    const char *name;
    const void *arguments;
    const void *result;
    const char *symbol;
    CUcontext context;
};

/* Of cuMemsetD8Async and cuMemsetD32Async. cuMemcpyHtoDAsync has its stream in the same place. */
struct cupti_memset_arguments {
    CUdeviceptr address;
    unsigned char value;
    size_t count;
    CUstream stream;
};

typedef void cupti_on_call(void *data, uint32_t domain, uint32_t id, const struct cupti_call *call);
typedef void cupti_lend(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                             size_t used);

/* Each is exported with "cupti" before its name, and returns CUPTI_OK or an error. */
#define CUPTI_FUNCTIONS(X)                                                                 \
    X(GetVersion, uint32_t *version)                                                       \
    X(GetResultString, int result, const char **text)                                      \
    X(Subscribe, void **subscriber, cupti_on_call *callback, void *data)                   \
    X(Unsubscribe, void *subscriber)                                                       \
    X(EnableDomain, uint32_t enable, void *subscriber, uint32_t domain)                    \
    X(GetContextId, CUcontext context, uint32_t *id)                                       \
    X(GetStreamIdEx, CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id) \
    X(ActivityRegisterCallbacks, cupti_lend *lend, cupti_take_back *take_back)             \
    X(ActivityEnable, enum cupti_kind kind)                                                \
    X(ActivityDisable, enum cupti_kind kind)                                               \
    X(ActivityFlushAll, uint32_t flag)                                                     \
    X(ActivityGetNextRecord, uint8_t *buffer, size_t used, struct cupti_record **record)   \
    X(ActivityGetNumDroppedRecords, CUcontext context, uint32_t stream, size_t *dropped)
