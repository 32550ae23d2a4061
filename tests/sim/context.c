/* Devices and contexts. Handles are reused as soon as they can be; ids never are. */
#include "model.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    CONTEXTS = 16,
    STACK_DEPTH = 16,
};

static struct CUctx_st contexts[CONTEXTS]; /* the primary ones first */
static uint64_t last_id;
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local unsigned depth;

static CUcontext top(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUcontext current_green(void)
{
    return top() && top()->primary ? top() : NULL;
}

CUcontext current(void)
{
    return current_green() ? top()->primary : top();
}

/* The most that a real free could wait for. */
void context_finish_peers(CUcontext owner)
{
    for (CUcontext context = contexts; context < contexts + CONTEXTS; context++) {
        if (context->id && context->peer == owner)
            work_finish(work_mark_context(context));
    }
}

CUresult context_check(CUcontext context, enum needs needs)
{
    if (!(needs & CONTEXT))
        return CUDA_SUCCESS;
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->id)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return (needs & HEALTHY) == HEALTHY ? context->fault : CUDA_SUCCESS;
}

void context_await_frees(void)
{
    while (current()->frees_waiting)
        call_pause();
}

struct owner owner_now(void)
{
    return (struct owner){current(), current()->id};
}

CUcontext owner_context(struct owner owner)
{
    if (owner.context->id != owner.id)
        misuse("a handle was used after its context's end");
    return owner.context;
}

/* The real driver maps this device for a context, which other processes can see in /proc. */
static void map_device(void)
{
    int fd = memfd_create("/dev/nvidia-uvm", MFD_CLOEXEC);
    if (fd < 0)
        return;
    struct rlimit file_size;
    if (!getrlimit(RLIMIT_FSIZE, &file_size) && file_size.rlim_cur && !ftruncate(fd, 1))
        (void)mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    close(fd);
}

static void begin(CUcontext context, int device)
{
    if (!last_id)
        map_device();
    context->device = device;
    context->fault = CUDA_SUCCESS;
    context->barrier = context->filler = 0;
    context->legacy = NULL;
    context->peer = context->primary = NULL;
    context->id = ++last_id;
}

static void end(CUcontext context)
{
    if (!context->id)
        return;
    work_finish(work_mark_context(context));
    alloc_release_freed(context, NULL);
    capture_end_context(context);
    memory_end_context(context);
    context->id = 0;
}

static void push(CUcontext context)
{
    if (depth == STACK_DEPTH)
        misuse("the context stack overflowed");
    stack[depth++] = context;
}

static CUresult check_device(CUdevice device)
{
    return device >= 0 && device < DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(ANY_TIME);
    *count = DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER(ANY_TIME);
    *device = ordinal;
    return check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    ENTER(ANY_TIME);
    snprintf(name, (size_t)len, "Simulated GPU");
    return check_device(dev);
}

#undef cuDeviceGetUuid /* Numba asks for the first version by name */
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev);
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    return cuDeviceGetUuid_v2(uuid, dev);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    ENTER(ANY_TIME);
    *uuid = (CUuuid){{(char)dev}};
    return check_device(dev);
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    ENTER(ANY_TIME);
    snprintf(pciBusId, (size_t)len, "%d", dev);
    return check_device(dev);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    ENTER(ANY_TIME);
    *bytes = setup.memory;
    return check_device(dev);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    ENTER(ANY_TIME);
    if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) {
        *pi = 9;
        return check_device(dev);
    }
    *pi = (attrib == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS && setup.pageable) ||
          (attrib == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES &&
           setup.pageable == 2) ||
          (attrib == CU_DEVICE_ATTRIBUTE_INTEGRATED && setup.integrated) ||
          (attrib == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED && setup.pools);
    return check_device(dev);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    ENTER(ANY_TIME);
    TRY(check_device(dev));
    TRY(contexts[dev].id ? CUDA_SUCCESS : memory_take_hidden_need(dev));
    *pctx = &contexts[dev];
    contexts[dev].retains++;
    if (!contexts[dev].id)
        begin(&contexts[dev], dev);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    ENTER(ANY_TIME);
    TRY(check_device(dev));
    if (!contexts[dev].retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!--contexts[dev].retains)
        end(&contexts[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    ENTER(ANY_TIME);
    TRY(check_device(dev));
    end(&contexts[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    ENTER(ANY_TIME);
    TRY(check_device(dev));
    *flags = contexts[dev].flags;
    *active = contexts[dev].id != 0;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *out, CUdevice device)
{
    TRY(check_device(device));
    for (*out = contexts + DEVICES; *out < contexts + CONTEXTS; ++*out) {
        if (!(*out)->id) {
            begin(*out, device);
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                     CUdevice dev)
{
    ENTER(ANY_TIME);
    REQUIRE(!ctxCreateParams);
    TRY(create(pctx, dev));
    TRY(memory_take_hidden_need(dev));
    (*pctx)->flags = flags;
    push(*pctx);
    return CUDA_SUCCESS;
}

/* It has a handle and an id. Its memory and its work are the primary context's. */
CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev, unsigned flags)
{
    ENTER(ANY_TIME);
    (void)desc, (void)flags;
    TRY(create((CUcontext *)phCtx, dev));
    ((CUcontext)*phCtx)->primary = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *pContext, CUgreenCtx hCtx)
{
    *pContext = (CUcontext)hCtx;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx hCtx)
{
    ENTER(ANY_TIME);
    ((CUcontext)hCtx)->id = 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    ENTER(HEALTHY);
    REQUIRE(!Flags && peerContext && peerContext->device != current()->device);
    current()->peer = peerContext;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    ENTER(ANY_TIME);
    TRY(context_check(ctx, CONTEXT));
    end(ctx);
    depth -= current() == ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    TRY(call_check(__func__));
    push(ctx);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    TRY(call_check(__func__));
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    *pctx = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    TRY(call_check(__func__));
    depth -= depth > 0;
    if (ctx)
        push(ctx);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    TRY(call_check(__func__));
    *pctx = top();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    TRY(call_check(__func__));
    ctx = ctx ? ctx : top();
    if (!ctx)
        return CUDA_ERROR_INVALID_CONTEXT;
    *ctxId = ctx->id;
    return *ctxId ? ctx->fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER(CONTEXT);
    *device = current()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    ENTER(CONTEXT);
    *flags = current()->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    ENTER(HEALTHY);
    if (current_green()) { /* it covers that one's streams only */
        work_finish(stream_of(NULL)->last);
        return current()->fault;
    }
    TRY(capture_check_context(current()));
    work_finish(work_mark_context(current()));
    alloc_release_freed(current(), NULL);
    return current()->fault;
}
