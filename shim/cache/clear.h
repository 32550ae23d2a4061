/* Fills blocks with zeros or poison, by work on a stream. The caller orders that work. */
#pragma once

#include "driver/driver.h"
#include "pool/block.h"

#include <stddef.h>

/* Each half-word of it is a NaN as a half and as a bfloat16, and so makes one of a float or a
 * double too. As an integer or an address it is far out of any range. */
#define CLEAR_POISON UINT64_C(0x7ffb7ffb7ffb7ffb)

#define CLEAR_KERNEL_NAME "gpushim_clear"

enum {
    CLEAR_MOST_SPANS = 128, /* as in clear.ptx */
};

/* clear.ptx, compiled. Empty in a build without nvcc. */
extern const unsigned char clear_image[];
extern const size_t clear_image_size;

/* Loads the kernel into the current context, which waits for all of its work. NULL if it cannot. */
CUfunction clear_load(void);

/* For poison, `address` is even. */
CUresult clear_fill(CUstream stream, uint64_t address, size_t size, bool poison);

struct clear_span {
    uint64_t address, size;
};

/* Zeroes the dirty bytes of a batch, up to the next multiple of 16. With the kernel that costs the
 * host as much as a memset of one block does. `kernel` may be NULL. */
CUresult clear_batch(CUstream stream, CUfunction kernel, const struct pool_block *batch);
