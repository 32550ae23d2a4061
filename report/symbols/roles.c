#include "symbols/roles.h"

#include "base/pattern.h"
#include "symbols/module.h"

#include <ctype.h>

enum evidence {
    MODULE_NAME,
    MODULE_PATH,
    SOURCE_PATH,
    FUNCTION, /* its short name */
    SYMBOL,   /* the same, but only without a line: a program may reuse a C name */
    API,      /* a SYMBOL that goes on with a capital letter after this prefix */
};

struct clue {
    enum role role;
    enum evidence evidence;
    const char *vendor;
    const char *patterns[20];
};

/* clang-format off */
#define CUDA_LIBRARY(vendor, prefix)                           \
    {ROLE_CUDA_LIBRARY, MODULE_NAME, vendor, {"^lib" prefix}}, \
    {ROLE_CUDA_LIBRARY, API, vendor, {prefix}}

/* The first row that matches decides. */
static const struct clue clues[] = {
    {ROLE_SYSTEM, MODULE_NAME, NULL,
     {"^libc.so", "^libc-2.", "^libpthread.so", "^libpthread-2.", "^libdl.so", "^libdl-2.",
      "^ld-linux", "^ld-2."}},
    {ROLE_SYSTEM, SYMBOL, NULL, {"^_start$", "^__libc_csu_init$"}},

    {ROLE_RUNTIME, MODULE_NAME, NULL, {"^libcudart.so", "^libcudart-", "^libcuda.so"}},
    {ROLE_RUNTIME, SYMBOL, NULL,
     {"^libcudart_static_", "^__cuda", "^cudart::", "^cudaMallocHost$", "^cudaMallocAsync$"}},
    {ROLE_RUNTIME, API, NULL, {"cuda"}},
    {ROLE_RUNTIME, SOURCE_PATH, NULL,
     {"/cuda_runtime.h$", "/cuda_runtime_api.h$", "/include/crt/", "tmpxft_", ".cudafe1.stub.c$"}},
    {ROLE_RUNTIME, FUNCTION, NULL, {"^__device_stub__", "^__wrapper__device_stub_"}},

    CUDA_LIBRARY("cuBLAS", "cublas"),
    CUDA_LIBRARY("cuDNN", "cudnn"),
    CUDA_LIBRARY("cuDSS", "cudss"),
    CUDA_LIBRARY("cuFFT", "cufft"),
    CUDA_LIBRARY("cuRAND", "curand"),
    CUDA_LIBRARY("cuSOLVER", "cusolver"),
    CUDA_LIBRARY("cuSPARSE", "cusparse"),
    CUDA_LIBRARY("cuTENSOR", "cutensor"),
    CUDA_LIBRARY("NCCL", "nccl"),
    CUDA_LIBRARY("nvJPEG", "nvjpeg"),
    {ROLE_CUDA_LIBRARY, MODULE_NAME, "NPP", {"^libnpp"}},
    {ROLE_CUDA_LIBRARY, MODULE_NAME, "CUPTI", {"^libcupti"}},

    {ROLE_INTERPRETER, MODULE_NAME, NULL,
     {"^python$", "^python3", "^libpython", "^pypy", "^libpypy", "^_ctypes.", "^libffi",
      "^julia$", "^libjulia"}},
    {ROLE_INTERPRETER, MODULE_PATH, NULL, {"/julia/sys.so$", "/julia/compiled/", "/.julia/compiled/"}},

    {ROLE_SUPPORT, FUNCTION, NULL,
     {"^std::", "^__gnu_cxx::", "^thrust::", "^cub::", "^cuda::std::", "^cuda::__", "^cuda::mr::",
      "^cuda::experimental::", "^__nv_hdl_", "^__gthread_", "^__Pyx_", "^_PyObject_",
      "^PyObject_"}},
    {ROLE_SUPPORT, SOURCE_PATH, NULL,
     {"/include/c++/", "/include/cccl/", "/include/thrust/", "/include/cub/", "/include/cuda/std/",
      "/libcudacxx/include/"}},
    {ROLE_SUPPORT, FUNCTION, NULL, {"^gpushim_allocated$"}},
    {ROLE_SUPPORT, MODULE_NAME, NULL,
     {"^libstdc++", "^libc++", "^libgcc_s", "^libgomp", "^libomp.", "^libasan", "^libtsan"}},

    {ROLE_FRAMEWORK_INTERNAL, MODULE_NAME, "PyTorch", {"^libc10.so", "^libc10_cuda.so"}},
    {ROLE_FRAMEWORK_INTERNAL, FUNCTION, "PyTorch",
     {"^c10::", "^at::detail::", "^at::_ops::", "^at::TensorIterator", "^at::*Allocator",
      "^at::*empty", "^at::*resize", "^at::*create_out", "^at::*set_output",
      "^at::meta::", "^at::Tensor::", "^torch::*::empty"}},
    {ROLE_FRAMEWORK, MODULE_NAME, "PyTorch", {"^libtorch"}},
    {ROLE_FRAMEWORK, FUNCTION, "PyTorch", {"^at::", "^torch::"}},

    {ROLE_FRAMEWORK_INTERNAL, MODULE_PATH, "CuPy",
     {"/cupy_backends/cuda/api/", "/cupy/cuda/memory.", "/cupy/cuda/pinned_memory."}},
    {ROLE_FRAMEWORK_INTERNAL, FUNCTION, "CuPy",
     {"^cupy.*ndarray*_init", "^cupy.*_create_ndarray", "^cupy.*_get_out_args", "^__pyx_tp_*cupy"}},
    {ROLE_FRAMEWORK, MODULE_PATH, "CuPy", {"/cupy/*.cpython-", "/cupy_backends/"}},

    {ROLE_FRAMEWORK_INTERNAL, FUNCTION, "XLA",
     {"^stream_executor::", "^tsl::", "^xla::*Allocat", "^absl::"}},
    {ROLE_FRAMEWORK, MODULE_PATH, "XLA",
     {"/jaxlib/", "/jax_plugins/", "/jax_cuda", "/libtensorflow"}},
};
/* clang-format on */

static bool fits(const struct frame *frame, enum evidence evidence, const char *pattern)
{
    const char *name = frame->short_name;
    switch (evidence) {
    case MODULE_NAME:
        return pattern_matches(pattern, frame->module->name);
    case MODULE_PATH:
        return pattern_matches(pattern, frame->module->path);
    case SOURCE_PATH:
        return pattern_matches(pattern, frame->file);
    case FUNCTION:
        return pattern_matches(pattern, name);
    case SYMBOL:
        return !frame->file && pattern_matches(pattern, name);
    case API:
        /* Entry points are C functions or templates; a plain C++ function is the program's. */
        return !frame->file && name && starts_with(name, pattern) &&
               isupper((unsigned char)name[strlen(pattern)]) &&
               (!strchr(frame->function, '(') || strchr(frame->function, '<'));
    }
    return false;
}

void role_assign(struct frame *frame)
{
    for (const struct clue *clue = clues; clue < clues + LENGTH(clues); clue++) {
        for (const char *const *pattern = clue->patterns; *pattern; pattern++) {
            if (!fits(frame, clue->evidence, *pattern))
                continue;
            frame->role = clue->role;
            frame->vendor = clue->vendor;
            return;
        }
    }
    frame->role = ROLE_PROGRAM;
}

enum role role_of_source(enum capture_language language, const char *path)
{
    static const char *const python[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                         "/lib64/python3",  "^<frozen ",       "/torchinductor_",
                                         "^<eval_with_key>"};
    static const char *const julia[] = {"/share/julia/", "/.julia/packages/", "/julia/stdlib/"};
    /* Of Julia's files, only those of Base have relative names. */
    bool installed = language == CAPTURE_PYTHON ? pattern_matches_any(python, LENGTH(python), path)
                                                : pattern_matches_any(julia, LENGTH(julia), path) ||
                                                      (*path != '/' && ends_with(path, ".jl"));
    return installed ? ROLE_PACKAGE : ROLE_PROGRAM;
}

bool role_is_system(const char *module_name)
{
    struct frame frame = {.module = &(struct module){.name = module_name}};
    role_assign(&frame);
    return frame.role == ROLE_SYSTEM;
}
