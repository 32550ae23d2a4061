/* A stand-in for CUPTI. A kernel takes as long as it asks for, a copy 2 us and a memset 1 us, and
 * work finishes when the host waits. It aborts on what would harm a real program. The environment:
 *
 *   MOCK_VERSION       what cuptiGetVersion says (130001)
 *   MOCK_TAKEN         1 if another client has subscribed
 *   MOCK_ENABLE_ERROR  what cuptiActivityEnable returns (0)
 *   MOCK_ROOM          how many records it holds before it drops them (1024) */
#include "cupti/abi.h"
#include "tap.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(name, ...) int cupti##name(__VA_ARGS__);
CUPTI_FUNCTIONS(DECLARE)

enum {
    CAPACITY = 1024,
    SERIALISING_KIND = 3,
    DEVICE_TO_HOST = 2,
    CONTEXT_NUMBER = 7,
    DELAY_ARGUMENT = 4, /* of the kernel "mix" */
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct {
    cupti_on_call *on_call;
    bool hears_calls;
    cupti_lend *lend;
    cupti_take_back *take_back;
    uint32_t kinds;
    uint8_t *buffer;
    size_t size, count, finished, dropped;
    struct cupti_kernel records[CAPACITY];
} mock;

static void unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}
#define LOCK __attribute__((cleanup(unlock), unused)) int locked = pthread_mutex_lock(&lock)

static void require(bool condition, const char *otherwise)
{
    if (!condition) {
        fprintf(stderr, "mock CUPTI: %s\n", otherwise);
        abort();
    }
}

static unsigned setting(const char *name, unsigned otherwise)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

static void add(enum cupti_kind kind, uint64_t ns, uintptr_t stream, const char *name)
{
    size_t most_records;
    if (!(mock.kinds & 1U << kind))
        return;
    if (!mock.buffer)
        mock.lend(&mock.buffer, &mock.size, &most_records);
    if (mock.count == setting("MOCK_ROOM", CAPACITY) ||
        (mock.count + 1) * sizeof *mock.records > mock.size) {
        mock.dropped++;
        return;
    }
    mock.records[mock.count++] = (struct cupti_kernel){
        .record = {.kind = kind,
                   .direction = DEVICE_TO_HOST,
                   .start_ns = 5,
                   .end_ns = 5 + ns,
                   .context = CONTEXT_NUMBER,
                   .stream = (uint32_t)stream},
        .name = name,
    };
}

static void add_kernel(CUfunction kernel, uint32_t **parameters)
{
    const char *name;
    require(cuFuncGetName(&name, kernel) == CUDA_SUCCESS, "a kernel has no name");
    if (!strcmp(name, "mix"))
        add(CUPTI_KERNEL, UINT64_C(1000) * *parameters[DELAY_ARGUMENT], 0, "_ZN4demo3mixIiEEvPT_");
    else
        add(CUPTI_KERNEL, 1000, 0, name);
}

static void follow(const char *name, const uintptr_t *arguments)
{
    if (!strcmp(name, "cuLaunchKernel"))
        add_kernel((CUfunction)arguments[0], (uint32_t **)arguments[9]);
    else if (strstr(name, "Memset"))
        add(CUPTI_MEMSET, 1000, arguments[3], NULL);
    else if (!strcmp(name, "cuMemcpyDtoH_v2"))
        add(CUPTI_COPY, 2000, 0, NULL);
    else if (!strcmp(name, "cuDevicePrimaryCtxReset_v2"))
        mock.count = mock.finished = 0;
    if (strstr(name, "Synchronize") || strstr(name, "Memcpy") || strstr(name, "Query"))
        mock.finished = mock.count;
}

static void hear(enum tap_site site, const char *name, const uintptr_t *arguments)
{
    LOCK;
    if (site == TAP_AFTER)
        follow(name, arguments);
    if (mock.hears_calls)
        mock.on_call(NULL, CUPTI_DRIVER_CALLS, 0,
                     &(struct cupti_call){.site = site, .name = name, .arguments = arguments});
}

int cuptiGetVersion(uint32_t *version)
{
    *version = setting("MOCK_VERSION", 130001);
    return CUPTI_OK;
}

int cuptiGetResultString(int result, const char **text)
{
    *text = result ? "MOCK_ERROR" : "MOCK_SUCCESS";
    return CUPTI_OK;
}

int cuptiSubscribe(void **subscriber, cupti_on_call *callback, void *data)
{
    LOCK;
    (void)data;
    if (mock.on_call || setting("MOCK_TAKEN", 0))
        return CUPTI_TAKEN;
    mock.on_call = callback;
    *subscriber = &mock;
    return CUPTI_OK;
}

int cuptiUnsubscribe(void *subscriber)
{
    LOCK;
    require(subscriber == &mock && mock.on_call, "not subscribed");
    require(!mock.kinds, "activities are left enabled");
    mock.on_call = NULL;
    mock.hears_calls = false;
    return CUPTI_OK;
}

int cuptiEnableDomain(uint32_t enable, void *subscriber, uint32_t domain)
{
    LOCK;
    require(subscriber == &mock && domain == CUPTI_DRIVER_CALLS, "no such domain");
    mock.hears_calls = enable;
    return CUPTI_OK;
}

int cuptiGetContextId(CUcontext context, uint32_t *id)
{
    (void)context;
    *id = CONTEXT_NUMBER;
    return CUPTI_OK;
}

int cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id)
{
    (void)context, (void)per_thread;
    *id = (uint32_t)(uintptr_t)stream;
    return CUPTI_OK;
}

int cuptiActivityRegisterCallbacks(cupti_lend *lend, cupti_take_back *take_back)
{
    LOCK;
    mock.lend = lend;
    mock.take_back = take_back;
    tap = hear;
    return CUPTI_OK;
}

int cuptiActivityEnable(enum cupti_kind kind)
{
    LOCK;
    require((int)kind != SERIALISING_KIND, "kernels would be serialised");
    mock.kinds |= 1U << kind;
    return (int)setting("MOCK_ENABLE_ERROR", CUPTI_OK);
}

int cuptiActivityDisable(enum cupti_kind kind)
{
    LOCK;
    mock.kinds &= ~(1U << kind);
    return CUPTI_OK;
}

int cuptiActivityFlushAll(uint32_t flag)
{
    CUdevice device;
    require(cuDeviceGet(&device, 0) == CUDA_SUCCESS, "flushed after the driver's teardown");
    LOCK;
    if (!mock.buffer || (flag != CUPTI_FLUSH_ALL && mock.finished < mock.count))
        return CUPTI_OK;
    for (size_t i = mock.finished; i < mock.count; i++)
        mock.records[i].record.start_ns = mock.records[i].record.end_ns = 0;
    size_t used = mock.count * sizeof *mock.records;
    mock.take_back(NULL, 0, memcpy(mock.buffer, mock.records, used), mock.size, used);
    mock.buffer = NULL;
    mock.count = mock.finished = 0;
    return CUPTI_OK;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, struct cupti_record **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof *mock.records : buffer;
    *record = (struct cupti_record *)next;
    return next < buffer + used ? CUPTI_OK : CUPTI_NO_MORE_RECORDS;
}

int cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped)
{
    LOCK;
    (void)context, (void)stream;
    *dropped = mock.dropped;
    mock.dropped = 0;
    return CUPTI_OK;
}
