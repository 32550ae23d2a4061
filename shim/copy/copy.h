/* A copy between pageable host memory and the device. Its bytes are numbered row after row. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

struct copy {
    bool upload;
    uint64_t host, device;
    size_t width, rows, host_pitch, device_pitch;
    CUstream stream; /* never NULL */
    bool async;
};

static inline size_t copy_size(const struct copy *copy)
{
    return copy->width * copy->rows;
}
