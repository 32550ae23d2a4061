/* What dispatch.c and on_launch do for a known kernel, with as few jumps as can be. Each jump is
 * dear, because the driver's part of a launch flushes ours from the branch predictor and the L1
 * cache. */
#include "entry/quick_launch.h"

#include "base/state.h"
#include "cache/order.h"
#include "cache/stream_capture.h"
#include "cache/submit_lock.h"
#include "entry/dispatch.h"

#include <string.h>

#define ARGUMENTS kernel, a, b, c, d, e, f, g, h, i, j

/* The slow way waits for the submit lock, and empties the cache for a call that lacks memory. */
#define GO_SLOWLY CUDA_ERROR_OUT_OF_MEMORY

/* A copy of the frame will do: the unwinder finds the caller by its return address. */
SLOW static int launch_slowly(LAUNCH_WORDS, enum row row, uintptr_t caller)
{
    const uintptr_t words[FRAME_REGISTERS + FRAME_STACK_WORDS] = {ARGUMENTS};
    union {
        struct frame frame;
        char room[sizeof(struct frame) + FRAME_STACK_WORDS * sizeof *words];
    } copy = {0};
    copy.frame.return_address = caller;
    memcpy(copy.frame.registers, words, sizeof copy.frame.registers);
    memcpy(copy.room + sizeof copy.frame, words + FRAME_REGISTERS,
           FRAME_STACK_WORDS * sizeof *words);
    return dispatch_call(row, &copy.frame);
}

#define SLOWLY launch_slowly(ARGUMENTS, row, (uintptr_t)__builtin_return_address(0))

__attribute__((always_inline)) static inline int launch(LAUNCH_WORDS, enum row row)
{
    struct thread *thread = thread_self();
    if (SELDOM(!thread) || SELDOM(state_inside()) || SELDOM(state_is_slow()))
        return SLOWLY;
    struct capture_kernel *counter = kernels_cached(&thread->kernels, kernel);
    int (*next)(LAUNCH_WORDS) = driver_next[row];
    if (SELDOM(!counter) || SELDOM(!next) || SELDOM(stream_captures_open()))
        return SLOWLY;
    __builtin_prefetch(&counter->launches, 1);

    state_set_inside(true);
    int result = submit_try_lock_shared(thread) ? next(ARGUMENTS) : GO_SLOWLY;
    order_note_work();
    submit_unlock_shared(thread);
    if (!SELDOM(result)) {
        kernels_count(counter);
        state_set_inside(false);
        return CUDA_SUCCESS;
    }
    context_note_result(result);
    state_set_inside(false);
    return result == GO_SLOWLY ? SLOWLY : result;
}

#define QUICK(name)                                                                  \
    __attribute__((flatten, aligned(64))) int quick_##name(LAUNCH_WORDS)             \
    {                                                                                \
        return launch(ARGUMENTS, ROW_##name);                                        \
    }                                                                                \
    __attribute__((alias("quick_" #name), visibility("default"))) int export_##name( \
        LAUNCH_WORDS) __asm__(#name);
QUICK(cuLaunchKernel)
QUICK(cuLaunchKernel_ptsz)
