/* What call.c and on_launch do for a known kernel, with as few jumps as can be. After a launch the
 * driver has left none of ours in the processor's predictors or its first cache. */
#include "call.h"
#include "entry.h"
#include "kernels.h"
#include "order.h"
#include "session.h"

#include <string.h>

#define ARGUMENTS kernel, a, b, c, d, e, f, g, h, i, j

/* The slow way waits at the gate, and empties the cache for a call that lacks memory. */
#define GO_SLOWLY CUDA_ERROR_OUT_OF_MEMORY

/* A copy of the frame will do: the unwinder finds the caller by its return address. */
SLOW static int launch_slowly(ENTRY_LAUNCH_WORDS, enum row row, uintptr_t caller)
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
    return call_dispatch(row, &copy.frame);
}

#define SLOWLY launch_slowly(ARGUMENTS, row, (uintptr_t)__builtin_return_address(0))

__attribute__((always_inline)) static inline int launch(ENTRY_LAUNCH_WORDS, enum row row)
{
    struct thread *thread = gate_self;
    if (SELDOM(!thread) || SELDOM(call_inside) || SELDOM(!session_quick))
        return SLOWLY;
    struct capture_kernel *counter = kernels_cached(&thread->kernels, kernel);
    int (*next)(ENTRY_LAUNCH_WORDS) = driver_next[row];
    if (SELDOM(!counter) || SELDOM(!next) || SELDOM(order.captures))
        return SLOWLY;
    __builtin_prefetch(&counter->launches, 1);

    call_inside = true;
    int result = gate_try(thread) ? next(ARGUMENTS) : GO_SLOWLY;
    order_note_work();
    gate_leave(thread);
    if (!SELDOM(result)) {
        kernels_count(counter);
        call_inside = false;
        return CUDA_SUCCESS;
    }
    context_note_result(result);
    call_inside = false;
    return result == GO_SLOWLY ? SLOWLY : result;
}

#define QUICK(name)                                                                  \
    __attribute__((flatten, aligned(64))) int quick_##name(ENTRY_LAUNCH_WORDS)       \
    {                                                                                \
        return launch(ARGUMENTS, ROW_##name);                                        \
    }                                                                                \
    __attribute__((alias("quick_" #name), visibility("default"))) int export_##name( \
        ENTRY_LAUNCH_WORDS) __asm__(#name);
QUICK(cuLaunchKernel)
QUICK(cuLaunchKernel_ptsz)
