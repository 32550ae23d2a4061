/* A program's own profiler, which links CUPTI as PyTorch does. */
#include "cupti/abi.h"

#include <stdio.h>

#define DECLARE(name, ...) int cupti##name(__VA_ARGS__);
CUPTI_FUNCTIONS(DECLARE)

void profiler_start(bool subscribe);
void profiler_stop(void);

static _Alignas(8) uint8_t storage[4096];
static size_t kernels, foreign_buffers;

static void ignore(void *data, uint32_t domain, uint32_t id, const struct cupti_call *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = storage;
    *size = sizeof storage;
    *most_records = 0;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    foreign_buffers += buffer != storage;
    for (struct cupti_record *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);)
        kernels += record->kind == CUPTI_KERNEL;
}

void profiler_start(bool subscribe)
{
    void *subscriber;
    if (subscribe && cuptiSubscribe(&subscriber, ignore, NULL) != CUPTI_OK)
        return;
    cuptiActivityRegisterCallbacks(lend, take_back);
    cuptiActivityEnable(CUPTI_KERNEL);
}

void profiler_stop(void)
{
    cuptiActivityFlushAll(CUPTI_FLUSH_ALL);
    printf("profiled %zu kernels, %zu foreign buffers\n", kernels, foreign_buffers);
}
