/* What the programs that test the driver's behaviour share. They run on either driver. */
#pragma once

#include "expect.h"
#include "sim.h"

#include <cuda.h>
#include <stdbool.h>

#define OK(call) EXPECT_EQUAL(call, CUDA_SUCCESS)
#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

enum {
    SKIPPED = 77,
    SLOW_US = 20000, /* outlasts a few driver calls on a real GPU */
};

/* The primary context of device 0, and two non-blocking streams in it. */
extern CUcontext context;
extern CUstream stream_a, stream_b;

/* Makes those, also anew after a reset. Exits with SKIPPED where there is no GPU. */
void kit_start(void);
void kit_finish(void); /* releases what kit_start made, unless the context has ended */

bool is_simulated(void);
bool is_shimmed(void);

CUdeviceptr allocate(size_t size);
CUstream new_stream(void);
CUevent new_event(void);

/* By a blocking copy, which follows no work on non-blocking streams. */
uint32_t word_at(CUdeviceptr address);

/* Frees so many blocks of that size, one after the other, that the library starts to clear them in
 * batches. Returns how many different ones it was given. */
unsigned reach_steady_state(size_t size);

/* Runs a function to its end on a new thread, where `context` is current. */
void on_another_thread(void (*function)(void *), void *argument);

void sleep_ms(unsigned milliseconds);

/* kernels.c. Each context needs them loaded. */
struct kernels {
    CUmodule module;
    CUfunction mix, await, say;
};
extern struct kernels kernels;
extern const char kernels_ptx[];
struct kernels load_kernels(void);

/* After the delay, out[i] = 3 in[i] + addend for the words of `size` bytes; `in` may be 0. */
CUresult mix(CUstream stream, CUdeviceptr out, CUdeviceptr in, size_t size, uint32_t addend,
             uint32_t delay_us);

/* Runs until the word at `flag` is not zero. */
CUresult await(CUstream stream, CUdeviceptr flag);

/* Prints the line "kernel". */
CUresult say(CUstream stream);
