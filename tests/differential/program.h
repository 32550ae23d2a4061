/* A random program. It is free of races on the bare driver, and leans on the waiting free as much
 * as it can, so what it observes is the same in every correct run. */
#pragma once

#include "kit.h"

enum {
    STREAMS = 5,
    BUFFERS = 6,
    IDLE = -1,
    USED = 256, /* bytes at each end of a buffer that the work touches */
};

struct buffer {
    CUdeviceptr address; /* 0 for none */
    size_t size;
    bool known; /* its contents are determined */
    int stream; /* whose pending work uses it, or IDLE */
};

/* One thread's share. Lanes have nothing in common but the context and the allocator. */
struct lane {
    uint64_t random;
    bool alone;   /* it may do what concerns the whole context */
    bool watches; /* it may look from the host, with no sync but a free's */
    FILE *log;
    CUstream streams[STREAMS];
    CUevent event;
    struct buffer buffers[BUFFERS];
};

void lane_run(struct lane *lane);
