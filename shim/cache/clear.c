#include "cache/clear.h"

#include "base/sizes.h"
#include "pool/pool.h"

enum {
    STORE_SIZE = 16,
    THREADS = 256,
    STORES_PER_THREAD = 4,
    MOST_BLOCKS_PER_SPAN = 1024,
};

CUfunction clear_load(void)
{
    CUmodule module;
    CUfunction kernel;
    if (!clear_image_size || DRIVER(cuModuleLoadData)(&module, clear_image) ||
        DRIVER(cuModuleGetFunction)(&kernel, module, CLEAR_KERNEL_NAME))
        return NULL;
    return kernel;
}

CUresult clear_fill(CUstream stream, uint64_t address, size_t size, bool poison)
{
    /* By words takes the host 0.3 us less. */
    if ((address | size) % 4 == 0)
        return DRIVER(cuMemsetD32Async)(address, poison ? (uint32_t)CLEAR_POISON : 0, size / 4,
                                        stream);
    if (!poison)
        return DRIVER(cuMemsetD8Async)(address, 0, size, stream);
    CUresult result = CUDA_SUCCESS;
    if (size > 1)
        result = DRIVER(cuMemsetD16Async)(address, (uint16_t)CLEAR_POISON, size / 2, stream);
    if (size % 2 && !result)
        result = DRIVER(cuMemsetD8Async)(address + size - 1, (uint8_t)CLEAR_POISON, 1, stream);
    return result;
}

CUresult clear_batch(CUstream stream, CUfunction kernel, const struct pool_block *batch)
{
    _Static_assert(+POOL_MOST_BATCH <= +CLEAR_MOST_SPANS, "one launch takes a batch");
    if (!kernel || !batch->next) {
        CUresult result = CUDA_SUCCESS;
        for (; batch && !result; batch = batch->next)
            result = clear_fill(stream, batch->address, batch->dirty, false);
        return result;
    }

    struct clear_span spans[CLEAR_MOST_SPANS] = {0};
    unsigned count = 0;
    uint64_t longest = 0;
    for (; batch; batch = batch->next) {
        uint64_t size = (batch->dirty + STORE_SIZE - 1) / STORE_SIZE * STORE_SIZE;
        spans[count++] = (struct clear_span){batch->address, size};
        longest = size > longest ? size : longest;
    }
    uint64_t blocks = (longest - 1) / (STORE_SIZE * THREADS * STORES_PER_THREAD) + 1;
    blocks = smaller(blocks, MOST_BLOCKS_PER_SPAN);
    return DRIVER(cuLaunchKernel)(kernel, (unsigned)blocks, count, 1, THREADS, 1, 1, 0, stream,
                                  (void *[]){spans}, NULL);
}
