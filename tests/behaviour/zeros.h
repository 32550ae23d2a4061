/* What the tests of zeros share. */
#pragma once

#include "behaviour.h"

static inline CUdeviceptr allocate_dirty(size_t size)
{
    CUdeviceptr block = allocate(size);
    OK(mix(stream_a, block, 0, size, 0xabababab, 1000));
    return block;
}

static inline void expect_zeros_in(CUdeviceptr block, size_t size)
{
    EXPECT_EQUAL(word_at(block), 0);
    EXPECT_EQUAL(word_at(block + size / 2), 0);
    EXPECT_EQUAL(word_at(block + size - 4), 0);
}

/* Leaves old bytes in a page that a cached block keeps mapped, and a capture open, in which the
 * cache gives nothing back. */
static inline void stain_a_page(void)
{
    CUdeviceptr cached = allocate(SMALL), dirty = allocate_dirty(16 * KIB);
    OK(cuMemFree(cached));
    OK(cuStreamBeginCapture(stream_b, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemFree(dirty));
}

static inline void end_capture(void)
{
    CUgraph graph;
    OK(cuStreamEndCapture(stream_b, &graph));
    OK(cuGraphDestroy(graph));
}

static inline CUdeviceptr allocate_pitched(size_t size)
{
    CUdeviceptr block;
    OK(cuMemAllocPitch(&block, &(size_t){0}, size / 16, 16, 4));
    return block;
}
