/* What call.c and on_launch do for a known kernel, with as few jumps as can be. After a launch the
 * driver has left none of ours in the processor's predictors or its first cache. */
#include "call.h"
#include "entry.h"
#include "kernels.h"
#include "order.h"
#include "session.h"

#include <string.h>

#define WORDS kernel, a, b, c, d, e, f, g, h, i, j

/* A copy of the frame will do: the unwinder finds the caller by its return address. */
SLOW static int launch_slowly(ENTRY_LAUNCH_WORDS, enum row row, uintptr_t caller)
{
    const uintptr_t words[FRAME_REGISTERS + FRAME_STACK_WORDS] = {WORDS};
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

#define SLOWLY launch_slowly(WORDS, row, (uintptr_t)__builtin_return_address(0))

__attribute__((always_inline)) static inline int launch(ENTRY_LAUNCH_WORDS, enum row row)
{
    struct thread *thread = gate_self;
    if (SELDOM(!thread) || SELDOM(call_inside) || SELDOM(!session_quick))
        return SLOWLY;
    struct capture_kernel *counter = kernels_cached(thread->kernels, kernel);
    int (*next)(ENTRY_LAUNCH_WORDS) = driver_next[row];
    if (SELDOM(!counter) || SELDOM(!next) || SELDOM(order.captures))
        return SLOWLY;

    call_inside = true;
    gate_enter(thread);
    int result = next(WORDS);
    gate_leave(thread);
    order_note_work();
    if (SELDOM(result))
        context_note_result(result);
    else
        kernels_count(counter);
    call_inside = false;
    return SELDOM(result == CUDA_ERROR_OUT_OF_MEMORY) ? SLOWLY : result;
}

__attribute__((flatten)) int quick_cuLaunchKernel(ENTRY_LAUNCH_WORDS)
{
    return launch(WORDS, ROW_cuLaunchKernel);
}

__attribute__((flatten)) int quick_cuLaunchKernel_ptsz(ENTRY_LAUNCH_WORDS)
{
    return launch(WORDS, ROW_cuLaunchKernel_ptsz);
}
