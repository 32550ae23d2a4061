/* No PTX runs here: every module holds C twins of the kernels in tests/kit/kernels.c,
 * examples/driver.c and shim/cache/clear.ptx. */
#include "cache/clear.h"
#include "model.h"

#include <stdio.h>
#include <string.h>

struct CUfunc_st {
    const char *name;
    struct task (*bind)(void **arguments); /* NULL for the library's kernel */
};

static uint64_t pointer_at(void **arguments, int index)
{
    return *(const uint64_t *)arguments[index];
}

static uint32_t word_at(void **arguments, int index)
{
    uint32_t word;
    memcpy(&word, arguments[index], sizeof word);
    return word;
}

static bool faults(const struct task *task)
{
    size_t size = task->count * sizeof(uint32_t);
    return size &&
           (!memory_is_mapped(task->out, size) || (task->in && !memory_is_mapped(task->in, size)));
}

static CUresult run_scale(const struct task *task)
{
    float factor, *out = (float *)task->out, *in = (float *)task->in;
    memcpy(&factor, &task->value, sizeof factor);
    if (faults(task))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t i = 0; i < task->count; i++)
        out[i] = in[i] * factor;
    return CUDA_SUCCESS;
}

static struct task bind_scale(void **arguments)
{
    return (struct task){run_scale, pointer_at(arguments, 0), pointer_at(arguments, 1),
                         word_at(arguments, 3), .value = word_at(arguments, 2)};
}

static CUresult run_mix(const struct task *task)
{
    uint32_t *out = (uint32_t *)task->out, *in = (uint32_t *)task->in;
    if (faults(task))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t i = 0; i < task->count; i++)
        out[i] = (in ? 3 * in[i] : 0) + (uint32_t)task->value;
    return CUDA_SUCCESS;
}

static struct task bind_mix(void **arguments)
{
    return (struct task){run_mix,
                         pointer_at(arguments, 0),
                         pointer_at(arguments, 1),
                         word_at(arguments, 2),
                         word_at(arguments, 3),
                         .delay_us = word_at(arguments, 4)};
}

static CUresult run_await(const struct task *task)
{
    return atomic_load((atomic_uint *)task->in) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static struct task bind_await(void **arguments)
{
    return (struct task){.run = run_await, .in = pointer_at(arguments, 0)};
}

static CUresult run_say(const struct task *task)
{
    (void)task;
    puts("kernel");
    return CUDA_SUCCESS;
}

static struct task bind_say(void **arguments)
{
    (void)arguments;
    return (struct task){.run = run_say};
}

static CUresult run_clear(const struct task *task)
{
    if (!memory_is_mapped(task->out, task->count) || (task->out | task->count) % 16)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    memory_fill(task->out, 0, task->count);
    return CUDA_SUCCESS;
}

/* Each load gives a handle of its own, which ends with its context. */
static struct clearer {
    struct CUfunc_st function;
    struct owner owner;
} clearers[256];

static CUfunction load_clearer(void)
{
    static unsigned loads;
    struct clearer *clearer = &clearers[loads++ % (sizeof clearers / sizeof *clearers)];
    *clearer = (struct clearer){{CLEAR_KERNEL_NAME, NULL}, owner_now()};
    return &clearer->function;
}

static CUresult submit_clear(CUfunction kernel, CUstream stream, const struct clear_span *spans,
                             unsigned rows)
{
    if (owner_context(((struct clearer *)kernel)->owner) != current())
        misuse("the clearing kernel is another context's");
    if (rows > CLEAR_MOST_SPANS)
        misuse("the clearing kernel has more rows than spans");
    for (const struct clear_span *span = spans; span < spans + rows; span++)
        TRY(stream_submit(stream, (struct task){run_clear, span->address, .count = span->size}));
    return CUDA_SUCCESS;
}

static struct CUfunc_st kernels[] = {
    {"scale", bind_scale}, {"mix", bind_mix}, {"await", bind_await}, {"say", bind_say}};

/* Every module has the same kernels, and a handle of its own. */
#define FIRST_MODULE (UINT64_C(1) << 50)
static uintptr_t modules = FIRST_MODULE;

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER(HEALTHY);
    REQUIRE(image);
    work_finish(work_mark_context(current()));
    *module = (CUmodule)++modules;
    return memory_take_hidden_need(current()->device);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    ENTER(HEALTHY);
    REQUIRE((uintptr_t)hmod - FIRST_MODULE - 1 < modules - FIRST_MODULE);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    ENTER(HEALTHY);
    REQUIRE((uintptr_t)hmod - FIRST_MODULE - 1 < modules - FIRST_MODULE);
    if (!strcmp(name, CLEAR_KERNEL_NAME)) {
        *hfunc = load_clearer();
        return CUDA_SUCCESS;
    }
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) {
        *hfunc = &kernels[i];
        if (!strcmp(kernels[i].name, name))
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    ENTER(ANY_TIME);
    *name = hfunc->name;
    return CUDA_SUCCESS;
}

static CUresult launch(const char *name, CUfunction kernel, bool has_threads, CUstream stream,
                       void **arguments)
{
    last_call.name = twin_name ? twin_name : name;
    REQUIRE(kernel && has_threads);
    TRY(memory_take_hidden_need(current()->device));
    return stream_submit(stream, kernel->bind(arguments));
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    ENTER(HEALTHY);
    REQUIRE(!sharedMemBytes && !extra);
    if (f && !f->bind)
        return submit_clear(f, hStream, kernelParams[0], gridDimY);
    TRY(launch(__func__, f, gridDimX && gridDimY && gridDimZ && blockDimX && blockDimY && blockDimZ,
               hStream, kernelParams));
    if (f->bind == bind_await && gridDimX > 1)
        current()->filler = stream_of(hStream)->last;
    return CUDA_SUCCESS;
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                                   unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                   unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    ENTER(HEALTHY);
    REQUIRE(!sharedMemBytes);
    return launch(__func__, f,
                  gridDimX && gridDimY && gridDimZ && blockDimX && blockDimY && blockDimZ, hStream,
                  kernelParams);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    ENTER(HEALTHY);
    REQUIRE(config && !extra);
    return launch(__func__, f, config->gridDimX && config->blockDimX, config->hStream,
                  kernelParams);
}
