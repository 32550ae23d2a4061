/* The simulated driver: what a test can ask of it besides CUDA. It is set up by the environment:
 *
 *   SIM_MEMORY_MIB  of each of its two devices (1024)
 *   SIM_VERSION     what cuDriverGetVersion says (13000)
 *   SIM_PAGEABLE    1 if kernels reach pageable memory, 2 if by the host's page tables (0)
 *   SIM_INTEGRATED  1 if the devices say that their memory is the host's (0)
 *   SIM_PITCH       what a pitch is a multiple of (512)
 *   SIM_POOLS       0 if they lack the stream-ordered allocator (1)
 *   SIM_NVML        0 if NVML does not start, "slow", or "others" if it lists only those (1)
 *   SIM_INIT_CODE   what cuInit returns (0) */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SIM_WORDS = 14, /* more than any entry point has arguments */
};

struct sim_call {
    const char *name;
    uintptr_t words[SIM_WORDS]; /* kept only by entry points that are not modelled */
};

typedef void sim_pause(void);

struct sim {
    /* Counts calls down. The one that reaches 0 fails with `failure`, and has no effect. */
    atomic_long calls_to_failure;
    atomic_int failure;
    const char *_Atomic failed_call;

    /* Device memory that the next launch, module, context, stream, graph or limit takes for good.
     */
    atomic_size_t hidden_need;

    /* These run on the caller's thread, and can hold it back while others go on. */
    sim_pause *_Atomic before_free, *_Atomic after_free, *_Atomic after_alloc,
        *_Atomic before_memset;

    /* Other processes on device 0, as NVML lists them, and the part of `used` that is theirs. */
    atomic_uint neighbours;
    atomic_size_t neighbours_use;

    /* After the teardown, abort on any call but an allocation or a free by the program. */
    atomic_bool strict_exit;

    atomic_long allocations;   /* that the driver holds now */
    atomic_long registrations; /* of host memory, so far */
    atomic_int
        copying; /* large pageable copies under way, which stall new events and async blocks */
    atomic_long host_waits; /* calls that had to run work */
    atomic_bool stalled;    /* a call has had to wait for a kernel that waits for the host */
    atomic_size_t used[2];  /* device memory */

    /* This thread's latest call of an entry point that is not modelled, or of a launch. */
    const struct sim_call *(*last_call)(void);
};

/* Its address is NULL on the real driver. */
extern struct sim sim __attribute__((weak));
