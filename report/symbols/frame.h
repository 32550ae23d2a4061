/* One function's place in a stack. All its text is printable. */
#pragma once

#include "base/util.h"

/* Whose code it is. */
enum role {
    ROLE_PROGRAM,
    ROLE_RUNTIME,            /* the CUDA runtime and driver */
    ROLE_CUDA_LIBRARY,       /* cuBLAS, cuDNN, NCCL and so on */
    ROLE_SUPPORT,            /* Thrust, CUB, libcu++ and the C++ library */
    ROLE_FRAMEWORK_INTERNAL, /* a framework's allocator and dispatcher */
    ROLE_FRAMEWORK,          /* the rest of a framework */
    ROLE_PACKAGE,            /* Python's or Julia's standard library, and installed packages */
    ROLE_INTERPRETER,        /* Python or Julia itself */
    ROLE_SYSTEM,             /* libc and the loader */
};

struct frame {
    char *function;   /* demangled; NULL if unknown */
    char *short_name; /* NULL with `function` */
    char *file;       /* NULL if unknown, and then line is 0 */
    int line, column;
    int function_line; /* where the function starts */
    bool inlined;      /* into its caller, the next frame */
    bool is_named;     /* Python or Julia: see named.h */
    bool is_python;
    const struct module *module;
    uint64_t offset; /* of the return address */
    uint64_t place;  /* a hash of its file and line, or else of its module and offset */
    enum role role;
    const char *vendor; /* "cuBLAS", "PyTorch"; NULL outside libraries and frameworks */
};

typedef VECTOR(struct frame) frames;

void frames_free(frames *list);
