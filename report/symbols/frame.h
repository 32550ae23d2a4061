/* One function's place in a stack. All its text is printable. */
#pragma once

#include "base/util.h"

/* Whose code it is. */
enum role {
    ROLE_PROGRAM,
    ROLE_RUNTIME,            /* the CUDA runtime and driver */
    ROLE_CUDA_LIBRARY,       /* cuBLAS and its kin */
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
    bool inlined;      /* into the next frame */
    bool is_named;     /* by the process: see named.h */
    bool is_python;
    const struct module *module;
    uint64_t offset; /* of the return address */
    enum role role;
    const char *vendor; /* the library or framework, for their roles: "cuBLAS" */
};

typedef VECTOR(struct frame) frames;

void frames_free(frames *list);
