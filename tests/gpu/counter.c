/* A second opinion on what a program asks of the driver, for runs without the shim.
 *
 * The driver loads it from CUDA_INJECTION64_PATH, and CUPTI tells it of every call. It appends a
 * line to $COUNTER_LOG for each that succeeds: "KIND BYTES", "free" or "launch". */
#include <cupti.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum action {
    ALLOCATE,
    FREE,
    LAUNCH,
    BEGIN_CAPTURE,
    END_CAPTURE
};

static const struct call {
    const char *name; /* without _v2 and _ptsz */
    enum action action;
    const char *kind;
} calls[] = {
    {"cuMemAlloc", ALLOCATE, "device"},
    {"cuMemAllocHost", ALLOCATE, "pinned"},
    {"cuMemHostAlloc", ALLOCATE, "pinned"},
    {"cuMemAllocManaged", ALLOCATE, "managed"},
    {"cuMemAllocAsync", ALLOCATE, "async"},
    {"cuMemAllocFromPoolAsync", ALLOCATE, "async"},
    {"cuMemCreate", ALLOCATE, "vmm"},
    {"cuMemFree", FREE, NULL},
    {"cuMemFreeHost", FREE, NULL},
    {"cuMemFreeAsync", FREE, NULL},
    {"cuMemRelease", FREE, NULL},
    {"cuLaunchKernel", LAUNCH, NULL},
    {"cuLaunchKernelEx", LAUNCH, NULL},
    {"cuLaunchCooperativeKernel", LAUNCH, NULL},
    {"cuGraphLaunch", LAUNCH, NULL},
    {"cuStreamBeginCapture", BEGIN_CAPTURE, NULL},
    {"cuStreamBeginCaptureToGraph", BEGIN_CAPTURE, NULL},
    {"cuStreamEndCapture", END_CAPTURE, NULL},
};

static int log_file;
/* The tested programs launch into a capture from the thread that began it. */
static _Thread_local int open_captures;

static const struct call *find_call(const char *symbol)
{
    size_t length = strcspn(symbol, "_");
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (strlen(calls[i].name) == length && !memcmp(calls[i].name, symbol, length))
            return &calls[i];
    return NULL;
}

static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *argument)
{
    (void)unused, (void)domain, (void)id;
    const CUpti_CallbackData *data = argument;
    if (data->callbackSite != CUPTI_API_EXIT)
        return;
    const struct call *call = find_call(data->functionName);
    if (!call || *(const CUresult *)data->functionReturnValue != CUDA_SUCCESS)
        return;

    /* Every allocation takes its size second, and every free its block first. */
    const size_t *parameters = data->functionParams;
    switch (call->action) {
    case ALLOCATE:
        if (parameters[1])
            dprintf(log_file, "%s %zu\n", call->kind, parameters[1]);
        break;
    case FREE:
        if (parameters[0])
            dprintf(log_file, "free\n");
        break;
    case LAUNCH:
        if (!open_captures)
            dprintf(log_file, "launch\n");
        break;
    case BEGIN_CAPTURE:
        open_captures++;
        break;
    case END_CAPTURE:
        open_captures--;
        break;
    }
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    const char *path = getenv("COUNTER_LOG");
    log_file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644) : -1;
    if (log_file < 0) {
        fputs("counter: cannot open $COUNTER_LOG\n", stderr);
        return 0;
    }

    CUpti_SubscriberHandle subscriber;
    CUptiResult code = cuptiSubscribe(&subscriber, on_call, NULL);
    if (code == CUPTI_SUCCESS)
        code = cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    if (code != CUPTI_SUCCESS)
        fprintf(stderr, "counter: CUPTI error %d\n", code);
    return code == CUPTI_SUCCESS;
}
