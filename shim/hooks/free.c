/* A free either gives its block to the cache, after a wait or behind a barrier, or to the driver.
 * Either way the block is claimed first, so that a second free fails, and stays in the ledger until
 * the end. */
#include "hooks/free.h"

#include "base/lock.h"
#include "base/settings.h"
#include "base/state.h"
#include "cache/current.h"
#include "cache/keep.h"
#include "cache/submit_lock.h"
#include "cache/suspend.h"
#include "cache/wait_timer.h"
#include "hooks/handlers.h"
#include "hooks/unknown_api.h"
#include "record/capture_writer.h"
#include "record/refusals.h"
#include "record/stopwatch.h"
#include "stack/sites.h"

static bool is_refusal(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE;
}

static void note_bad_free(const struct call *call, enum capture_misuse misuse,
                          const struct capture_site *site, CUresult result)
{
    struct stack *stack = stacks_find_and_lock(call->frame);
    sites_bad_free(stack, misuse, site, result);
    global_unlock();
}

void free_note_refused_block(const struct stack *stack, struct block *block, CUresult result)
{
    struct capture_held named = {.block = block ? ledger_watch(block) : 0};
    if (named.block)
        refusals_add(stacks_reference(stack), result, &named, 1);
}

static void note_refusal(const struct call *call, const struct capture_site *site, CUresult result)
{
    struct stack *stack = stacks_find_and_lock(call->frame);
    for (enum ledger_space space = 0; space < LEDGER_SPACES; space++) {
        struct block *block = ledger_find(space, call_argument(call, 0));
        if (block && block->site == site)
            free_note_refused_block(stack, block, result);
    }
    global_unlock();
}

static CUresult forward_timed(const struct call *call, const struct block *block)
{
    global_lock();
    struct context *context = block->context;
    global_unlock();
    uint64_t waited = 0;
    bool marked = context && wait_timer_start(context);
    CUresult result = call_forward(call);
    bool split = marked && wait_timer_read(context, !result, &waited);
    stopwatch_note_wait(waited);
    global_lock();
    capture->times.unsplit_frees += context && !result && !split;
    global_unlock();
    return result;
}

/* A small block shares its page. If the cache keeps that mapped, the driver will not clear it. */
static void clear_before_release(const struct call *call, const struct block *block)
{
    global_lock();
    const struct context *context = block->context;
    bool clears = context && context->device->frees_async && block->memory.page && !block->shared &&
                  settings.options.fill == FILL_AUTO && !suspend_is_for_good();
    global_unlock();
    CUstream stream = call_stream_used(call);
    if (clears && current_context_of_stream(stream) == context && !call_only_builds_graph(call))
        submit_clear_unless_stalled(stream, block->memory.address, block->memory.size);
}

/* The block is claimed, and no lock is held. */
SLOW static CUresult give_to_driver(const struct call *call, enum capture_kind kind,
                                    struct block *block)
{
    bool waits = kind != CAPTURE_ASYNC;
    if (waits)
        stopwatch_start();
    else if (block->site && block->site->kind == CAPTURE_DEVICE)
        clear_before_release(call, block);
    CUresult result = waits ? forward_timed(call, block) : call_forward(call);

    global_lock();
    const struct capture_site *site = block->site;
    stopwatch_note_driver(site ? site->kind : kind); /* cuMemFree takes other kinds too */
    if (call_did_free(result) && block->site_only && block->serial) { /* imported again */
        block->serial--;
        ledger_revive(block);
    } else if (call_did_free(result)) {
        ledger_note_free(block);
        ledger_drop(block);
    } else {
        ledger_revive(block);
    }
    global_unlock();
    if (call_did_free(result))
        return result;
    note_refusal(call, site, result);
    if (is_refusal(result))
        note_bad_free(call, CAPTURE_FREED_WRONGLY, site, result);
    return result;
}

/* The driver still has the block, so it is asked to free an address that it must refuse. The
 * program then gets the driver's own error, after a fault and during a stream capture too. */
SLOW static CUresult free_again(const struct call *call, enum capture_kind kind,
                                const struct capture_site *site)
{
    if (kind != CAPTURE_ARRAY)
        call->frame->registers[0]++;
    CUresult result = call_forward(call);
    if (is_refusal(result))
        note_bad_free(call, CAPTURE_FREED_TWICE, site, result);
    return result;
}

static void explain_refusal(const struct call *call, enum capture_kind kind, CUresult result)
{
    uint64_t address = call_argument(call, 0);
    uint64_t base = kind == CAPTURE_ARRAY ? 0 : driver_allocation_base(address);
    bool reclaimed = false;
    global_lock();
    const struct block *around = base ? ledger_find(LEDGER_ADDRESSES, base) : NULL;
    const struct capture_site *site =
        around ? around->site : ledger_last_site_at(address, &reclaimed);
    enum capture_misuse misuse = CAPTURE_FREED_UNKNOWN;
    if (around)
        misuse = CAPTURE_FREED_INSIDE;
    else if (site)
        misuse = reclaimed ? CAPTURE_FREED_RECLAIMED : CAPTURE_FREED_TWICE;
    global_unlock();
    note_bad_free(call, misuse, site, result);
}

SLOW static CUresult free_unknown(const struct call *call, enum capture_kind kind)
{
    stopwatch_start();
    CUresult result = call_forward(call);
    if (!result && !ledger_has_imports() && kind != CAPTURE_ARRAY)
        capture_note_gap(CAPTURE_GAP_BYPASSED);
    if (is_refusal(result))
        explain_refusal(call, kind, result);
    return result;
}

static inline CUresult release(const struct call *call, enum capture_kind kind)
{
    uint64_t address = call_argument(call, 0);
    if (!address)
        return call_forward(call);
    if (driver_has_unknown_api())
        unknown_api_check_imports();

    global_lock();
    struct block *block =
        ledger_find(kind == CAPTURE_ARRAY ? LEDGER_ARRAYS : LEDGER_ADDRESSES, address);
    if (!block || block->memory.state != POOL_LIVE) {
        const struct capture_site *site = block ? block->site : NULL;
        global_unlock();
        return block ? free_again(call, kind, site) : free_unknown(call, kind);
    }
    if (kind == CAPTURE_PINNED)
        ledger_share_pinned(state_forks());
    ledger_claim(block);
    if (!keep_is_allowed(block, kind)) {
        global_unlock();
        return give_to_driver(call, kind, block);
    }
    struct keeping keeping = keep_begin(block, kind);
    global_unlock();
    return keep_finish(keeping) ? CUDA_SUCCESS : give_to_driver(call, kind, block);
}

/* The commonest free has its kind as a constant. */
CUresult on_free(const struct call *call)
{
    return release(call, CAPTURE_DEVICE);
}

CUresult on_free_other(const struct call *call)
{
    return release(call, call->hook->kind);
}
