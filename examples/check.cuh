#pragma once

#include <cstdio>
#include <cstdlib>

// For the runtime, the driver and cuBLAS alike: each returns 0 for success.
#define CHECK(call)                                                                    \
    do {                                                                               \
        if (int code = (call)) {                                                       \
            fprintf(stderr, "%s:%d: %s: error %d\n", __FILE__, __LINE__, #call, code); \
            exit(1);                                                                   \
        }                                                                              \
    } while (0)
