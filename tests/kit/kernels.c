/* As PTX, so that the tests build without nvcc. The simulated driver has their twins in C. */
#include "kit.h"

enum {
    BLOCKS = 16,
    THREADS = 256,
};

struct kernels kernels;

const char kernels_ptx[] =
    ".version 7.0\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .entry mix(.param .u64 out, .param .u64 in, .param .u32 count,\n"
    "                    .param .u32 addend, .param .u32 delay)\n"
    "{\n"
    "    .reg .pred %p;\n"
    "    .reg .u32 %i, %n, %step, %width, %add, %word;\n"
    "    .reg .u64 %out, %in, %at, %now, %end;\n"
    "    ld.param.u32 %n, [delay];\n"
    "    mov.u64 %end, %globaltimer;\n"
    "    mad.wide.u32 %end, %n, 1000, %end;\n"
    "spin:\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    setp.lt.u64 %p, %now, %end;\n"
    "    @%p bra spin;\n"
    "    ld.param.u64 %out, [out];\n"
    "    ld.param.u64 %in, [in];\n"
    "    ld.param.u32 %n, [count];\n"
    "    ld.param.u32 %add, [addend];\n"
    "    mov.u32 %width, %ntid.x;\n"
    "    mov.u32 %step, %ctaid.x;\n"
    "    mov.u32 %i, %tid.x;\n"
    "    mad.lo.u32 %i, %step, %width, %i;\n"
    "    mov.u32 %step, %nctaid.x;\n"
    "    mul.lo.u32 %step, %step, %width;\n"
    "next:\n"
    "    setp.ge.u32 %p, %i, %n;\n"
    "    @%p ret;\n"
    "    mov.u32 %word, 0;\n"
    "    setp.ne.u64 %p, %in, 0;\n"
    "    mad.wide.u32 %at, %i, 4, %in;\n"
    "    @%p ld.volatile.global.u32 %word, [%at];\n"
    "    mad.lo.u32 %word, %word, 3, %add;\n"
    "    mad.wide.u32 %at, %i, 4, %out;\n"
    "    st.global.u32 [%at], %word;\n"
    "    add.u32 %i, %i, %step;\n"
    "    bra next;\n"
    "}\n"
    ".visible .entry await(.param .u64 flag)\n"
    "{\n"
    "    .reg .pred %p;\n"
    "    .reg .u32 %word;\n"
    "    .reg .u64 %at;\n"
    "    ld.param.u64 %at, [flag];\n"
    "again:\n"
    "    ld.volatile.global.u32 %word, [%at];\n"
    "    setp.eq.u32 %p, %word, 0;\n"
    "    @%p bra again;\n"
    "    ret;\n"
    "}\n"
    ".extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);\n"
    ".global .b8 line[8] = {107, 101, 114, 110, 101, 108, 10, 0};\n"
    ".visible .entry say()\n"
    "{\n"
    "    .reg .u64 %line;\n"
    "    .param .b64 format;\n"
    "    .param .b64 values;\n"
    "    .param .b32 result;\n"
    "    cvta.global.u64 %line, line;\n"
    "    st.param.b64 [format], %line;\n"
    "    st.param.b64 [values], 0;\n"
    "    call.uni (result), vprintf, (format, values);\n"
    "    ret;\n"
    "}\n";

struct kernels load_kernels(void)
{
    struct kernels loaded;
    OK(cuModuleLoadData(&loaded.module, kernels_ptx));
    OK(cuModuleGetFunction(&loaded.mix, loaded.module, "mix"));
    OK(cuModuleGetFunction(&loaded.await, loaded.module, "await"));
    OK(cuModuleGetFunction(&loaded.say, loaded.module, "say"));
    return loaded;
}

CUresult mix(CUstream stream, CUdeviceptr out, CUdeviceptr in, size_t size, uint32_t addend,
             uint32_t delay_us)
{
    uint32_t count = (uint32_t)(size / sizeof count);
    void *arguments[] = {&out, &in, &count, &addend, &delay_us};
    return cuLaunchKernel(kernels.mix, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, arguments, NULL);
}

CUresult await(CUstream stream, CUdeviceptr flag)
{
    return cuLaunchKernel(kernels.await, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&flag}, NULL);
}

CUresult say(CUstream stream)
{
    return cuLaunchKernel(kernels.say, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}
