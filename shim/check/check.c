#include "check/check.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/state.h"
#include "cache/current.h"
#include "check/digest.h"
#include "check/fill.h"
#include "check/findings.h"
#include "check/guard.h"
#include "check/inspect.h"
#include "check/pointers.h"
#include "check/watch.h"
#include "hooks/launch.h"
#include "hooks/observer.h"
#include "hooks/transfer.h"
#include "record/capture_writer.h"
#include "record/ledger.h"
#include "shared/kinds.h"
#include "stack/stacks.h"

#include <stdlib.h>

static bool guards(void)
{
    return settings.options.check == CHECK_GUARD;
}

static void read_all(enum occasion occasion)
{
    FOR_EACH_CONTEXT (context)
        guard_read_all(context, occasion, NULL);
}

/* Registered after teardown_watch's handler, so the driver is still there. */
static void read_at_exit(void)
{
    if (state_inside() || !capture_is_ours())
        return;
    state_set_inside(true);
    read_all(AT_EXIT);
    state_set_inside(false);
}

static void before_context_end(struct context *context)
{
    guard_read_all(context, BEFORE_CONTEXT_END, NULL);
}

/* Empties the lists of the contexts that did end. The others keep their quarantine. */
static void after_context_end(void)
{
    FOR_EACH_CONTEXT (context) {
        struct watch_list *list = context->watch_list;
        if (!list || !lock_take_within(&list->lock, 0))
            continue;
        global_lock();
        watch_list_of(context)->read_for_end = false;
        global_unlock();
        lock_release(&list->lock);
    }
}

static void release_quarantine(void)
{
    read_all(FOR_MEMORY);
}

bool check_is_on(void)
{
    return settings.options.check || settings.options.fill == FILL_POISON;
}

void check_load(void)
{
    static struct observer observer = {.before_context_end = before_context_end,
                                       .release_memory = release_quarantine};
    state_set_slow(SLOW_CHECKS, check_is_on());
    if (guards())
        observer_add(&observer);
}

/* Only what cuMemAlloc gives and cuMemFree takes can be checked. */
static bool is_plain_device_call(const struct call *call)
{
    return call->hook->kind == CAPTURE_DEVICE && !(call->hook->flags & PITCHED);
}

static void after_allocation(const struct call *call)
{
    bool has_address = kinds[call->hook->kind].has_address;
    global_lock();
    const struct block *found =
        has_address ? ledger_find(LEDGER_ADDRESSES, *(uint64_t *)call_pointer(call, 0)) : NULL;
    struct block block = found ? *found : (struct block){0};
    global_unlock();
    if (!block.site)
        return;
    bool guarded = fill_new_block(call, &block);
    if (!settings.options.check)
        return;

    static atomic_bool reads_at_exit;
    if (guards() && !atomic_exchange(&reads_at_exit, true))
        atexit(read_at_exit);
    global_lock();
    pointers_note(block.memory.address, block.memory.size);
    bool watchable = guards() ? guarded : block.context && block.site->kind != CAPTURE_PINNED;
    struct watch_list *list = watchable ? watch_list_of(block.context) : NULL;
    if (!list || !watch_add(list, &block))
        findings_unchecked(is_plain_device_call(call) ? CAPTURE_UNCHECKED_NO_ROOM
                                                      : CAPTURE_UNCHECKED_KIND,
                           block.site);
    global_unlock();
}

/* Locks and returns the list of the live block at that address, or returns NULL. */
static struct watch_list *lock_list_of(uint64_t address, struct watch **watch)
{
    global_lock();
    struct block *block = ledger_find(LEDGER_ADDRESSES, address);
    bool live = block && block->memory.state == POOL_LIVE;
    struct watch_list *list = live && block->context ? watch_list_of(block->context) : NULL;
    /* Only a block that is all poison may go back to the cache, and guard_free sees to that. */
    if (live && guards() && !watch_find(address) && block->site &&
        block->site->kind == CAPTURE_DEVICE)
        block->memory.reusable = false;
    global_unlock();
    if (!list)
        return NULL;
    lock_take(&list->lock);
    global_lock();
    *watch = watch_find(address);
    global_unlock();
    if (*watch && !(*watch)->freed)
        return list;
    lock_release(&list->lock);
    return NULL;
}

/* Unwinding takes the loader's lock, so it comes before a list's. */
static uint32_t stack_of(const struct call *call)
{
    const struct stack *found = stacks_find_and_lock(call->frame);
    uint32_t stack = stacks_reference(found);
    global_unlock();
    return stack;
}

static CUresult release(const struct call *call)
{
    uint32_t stack = guards() ? stack_of(call) : 0;
    struct watch *watch;
    struct watch_list *list = lock_list_of(call_argument(call, 0), &watch);
    if (!list)
        return call_handle(call, call->hook);

    struct visit visit;
    bool done = false;
    if (is_plain_device_call(call) && !state_exiting() &&
        context_enter(list->context->handle, &visit)) {
        if (guards()) {
            done = guard_free(list, watch, stack);
        } else {
            digest_block(list, watch);
            watch->settled = true;
        }
        context_leave(&visit);
    }
    if (!done) {
        global_lock();
        struct block *block = ledger_find(LEDGER_ADDRESSES, watch->address);
        if (guards() && block && block->memory.state == POOL_LIVE)
            block->memory.reusable = false;
        if (!watch->settled)
            findings_unchecked(is_plain_device_call(call) ? CAPTURE_UNCHECKED_BUSY
                                                          : CAPTURE_UNCHECKED_KIND,
                               watch->site);
        watch_drop(list, watch);
        global_unlock();
    }
    lock_release(&list->lock);
    return done ? CUDA_SUCCESS : call_handle(call, call->hook);
}

static void after_launch(const struct call *call, const struct capture_kernel *kernel)
{
    static atomic_bool gave_up;
    global_lock();
    findings_note_launch(kernel);
    global_unlock();
    if (!guards() || !settings.options.check_launches || gave_up || stream_captures_open())
        return;
    struct context *context = current_context();
    uint32_t stack = stack_of(call);
    uint64_t start = clock_now();
    if (context && !guard_read_all(context, AFTER_LAUNCH, &stack) &&
        clock_now() - start >= WAIT_LIMIT) {
        gave_up = true;
        log_message(
            "a kernel has run for %d s and may be waiting for the host; launches are not checked "
            "one by one from here on",
            (int)(WAIT_LIMIT / SECOND));
    }
}

CUresult check_call(const struct call *call)
{
    enum option_check check = settings.options.check;
    enum capture_kind kind = call->hook->kind;
    if (check) {
        global_lock();
        findings_status();
        global_unlock();
    }
    if (check && call->hook->flags & FREES && (kind == CAPTURE_DEVICE || kind == CAPTURE_ASYNC))
        return release(call);

    CUresult result = call_handle(call, call->hook);
    const struct capture_kernel *launched = launch_take_last();
    if (call->hook->flags & MAY_END_CONTEXT)
        after_context_end();
    struct transfer transfer;
    for (size_t i = 0; check && !state_exiting() && transfer_of(call, i, &transfer); i++) {
        if (guards() && result == CUDA_ERROR_INVALID_VALUE)
            guard_explain_copy(call, &transfer);
        else if (!guards() && !result)
            digest_copy(call, &transfer);
    }
    if (result || state_exiting())
        return result;
    if (call->hook->flags & ALLOCATES)
        after_allocation(call);
    else if (check && launched)
        after_launch(call, launched);
    return result;
}
