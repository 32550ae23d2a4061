/* A driver-API program that allocates a new buffer at every step, and leaks one at the end. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                            \
    do {                                                                       \
        CUresult code = (call);                                                \
        if (code != CUDA_SUCCESS) {                                            \
            fprintf(stderr, "line %d: %s: error %d\n", __LINE__, #call, code); \
            exit(1);                                                           \
        }                                                                      \
    } while (0)

enum {
    COUNT = 300000,
    STEPS = 200,
    THREADS = 256
};

static const float growth = 1.01F;
static float host[COUNT];
static CUfunction kernel;

/* out[i] = in[i] * factor. As PTX, so that the example builds without nvcc. */
static const char ptx[] = ".version 7.0\n"
                          ".target sm_52\n"
                          ".address_size 64\n"
                          ".visible .entry scale(.param .u64 out, .param .u64 in,\n"
                          "                      .param .f32 factor, .param .u32 count)\n"
                          "{\n"
                          "    .reg .pred %past;\n"
                          "    .reg .u32 %block, %width, %i, %count;\n"
                          "    .reg .u64 %from, %to;\n"
                          "    .reg .f32 %value, %factor;\n"
                          "    mov.u32 %block, %ctaid.x;\n"
                          "    mov.u32 %width, %ntid.x;\n"
                          "    mov.u32 %i, %tid.x;\n"
                          "    mad.lo.u32 %i, %block, %width, %i;\n"
                          "    ld.param.u32 %count, [count];\n"
                          "    setp.ge.u32 %past, %i, %count;\n"
                          "    @%past ret;\n"
                          "    ld.param.u64 %from, [in];\n"
                          "    ld.param.u64 %to, [out];\n"
                          "    ld.param.f32 %factor, [factor];\n"
                          "    mad.wide.u32 %from, %i, 4, %from;\n"
                          "    mad.wide.u32 %to, %i, 4, %to;\n"
                          "    ld.f32 %value, [%from];\n"
                          "    mul.rn.f32 %value, %value, %factor;\n"
                          "    st.f32 [%to], %value;\n"
                          "    ret;\n"
                          "}\n";

static void scale(CUdeviceptr out, CUdeviceptr in, float factor)
{
    unsigned count = COUNT;
    void *arguments[] = {&out, &in, &factor, &count};
    unsigned blocks = (COUNT + THREADS - 1) / THREADS;
    CHECK(cuLaunchKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL));
}

static CUdeviceptr advance(CUdeviceptr state)
{
    CUdeviceptr next;
    CHECK(cuMemAlloc(&next, sizeof host));
    scale(next, state, growth);
    CHECK(cuMemFree(state));
    return next;
}

static void download_halved(CUdeviceptr state)
{
    CUdeviceptr halved;
    CHECK(cuMemAlloc(&halved, sizeof host)); /* never freed */
    scale(halved, state, 0.5F);
    CHECK(cuMemcpyDtoH(host, halved, sizeof host));
}

int main(void)
{
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, "scale"));

    for (int i = 0; i < COUNT; i++)
        host[i] = 1;
    CUdeviceptr state;
    CHECK(cuMemAlloc(&state, sizeof host));
    CHECK(cuMemcpyHtoD(state, host, sizeof host));

    float expected = 0.5F;
    for (int step = 0; step < STEPS; step++) {
        state = advance(state);
        expected *= growth;
    }
    download_halved(state);
    CHECK(cuMemFree(state));
    CHECK(cuDevicePrimaryCtxRelease(device));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += host[i] != expected;
    printf("%d steps: %d values of %.4f, %d wrong\n", STEPS, COUNT, expected, wrong);
    return wrong != 0;
}
