/* A global object's destructor often runs after the driver's teardown. Its cudaFree then asks for
 * the current context, is refused, and returns without ever naming the block to the driver. The
 * program has done its part, so the block is no leak; putting the teardown off would change what it
 * sees. The runtime is static and often stripped, but while it asks it keeps the pointer in a
 * register, where the unwinder finds it. */
#include "hooks/handlers.h"

#include "base/lock.h"
#include "base/state.h"
#include "record/ledger.h"
#include "stack/unwind.h"

static bool count_as_freed(enum ledger_space space, uint64_t address)
{
    struct block *block = ledger_find(space, address);
    if (!block || block->memory.state != POOL_LIVE)
        return false;
    ledger_claim(block);
    ledger_note_free(block);
    ledger_drop(block);
    return true;
}

CUresult on_current_context(const struct call *call)
{
    CUresult result = call_forward(call);
    if (result != CUDA_ERROR_DEINITIALIZED || !state_exits_here() || state_phase() != PHASE_RUNNING)
        return result;
    uintptr_t words[UNWIND_MOST_WORDS];
    size_t count = unwind_kept_words(call->frame, words);
    global_lock();
    for (size_t i = 0; i < count; i++) {
        if (count_as_freed(LEDGER_ADDRESSES, words[i]) || count_as_freed(LEDGER_ARRAYS, words[i]))
            break;
    }
    global_unlock();
    return result;
}
