/* Frees that never reach the driver. Each call of the CUDA runtime first asks for its context. If
 * that is refused, as it is for a global object's destructor after the driver's teardown, cudaFree
 * returns without naming the block. Putting the teardown off would change what the program sees.
 *
 * While the runtime asks, it keeps its arguments in registers. But cudaMemcpy looks just the same
 * from here, so the library only records the call and the blocks that were held. The tool can name
 * the function, and decides: see report/model/refused_calls.c. */
#include "hooks/handlers.h"

#include "base/lock.h"
#include "base/state.h"
#include "hooks/free.h"
#include "hooks/object.h"
#include "record/capture_writer.h"
#include "record/ledger.h"
#include "record/refusals.h"
#include "stack/unwind.h"

enum {
    DEPTH = 32, /* enough to reach a library's destroy function and its caller */
};

static void add_held(struct capture_held held[CAPTURE_MAX_HELD], size_t *count, struct block *block,
                     const struct kept_word *word)
{
    uint32_t reference = block && *count < CAPTURE_MAX_HELD ? ledger_watch(block) : 0;
    if (reference)
        held[(*count)++] = (struct capture_held){reference, word->changed, word->saved};
}

static size_t find_held(const struct kept_word *words, size_t count,
                        struct capture_held held[CAPTURE_MAX_HELD])
{
    size_t found = 0;
    for (const struct kept_word *word = words; word < words + count; word++) {
        for (enum ledger_space space = 0; space <= LEDGER_OBJECTS; space++)
            add_held(held, &found, ledger_find(space, word->value), word);
    }
    /* These come last, since any small number may match. */
    for (const struct kept_word *word = words; word < words + count; word++) {
        for (enum series series = SERIES_TEXTURES; series <= SERIES_SURFACES; series++)
            add_held(held, &found, object_find_numbered(series, word->value), word);
    }
    return found;
}

SLOW static void record_call(const struct call *call, CUresult result)
{
    struct kept_word words[UNWIND_MOST_WORDS];
    struct capture_held held[CAPTURE_MAX_HELD];
    size_t count = unwind_kept_words(call->frame, words);
    struct stack *stack = stacks_find_native_and_lock(call->frame, DEPTH);
    refusals_add(stacks_reference(stack), result, held, find_held(words, count, held));
    global_unlock();
}

CUresult free_note_context_call(const struct call *call, CUresult result)
{
    bool is_late = result == CUDA_ERROR_DEINITIALIZED && state_exits_here();
    if (SELDOM(is_late || result == CUDA_ERROR_NOT_PERMITTED) && state_phase() == PHASE_RUNNING &&
        capture_is_ours())
        record_call(call, result);
    return result;
}

CUresult on_current_context(const struct call *call)
{
    return free_note_context_call(call, call_forward(call));
}

/* From now on cuCtxGetCurrent may be refused, so its result has to be seen. */
CUresult on_callback(const struct call *call)
{
    driver_allow_context_shortcut(false);
    return call_forward_retrying(call);
}
