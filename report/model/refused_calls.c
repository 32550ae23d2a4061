/* A refused call names a block to the driver, or only holds it in a register while it asks for its
 * context: see shim/hooks/hidden_free.c. Which function held it tells what was meant.
 *
 * - A release after the driver's teardown counts as a free: the program has done its part.
 * - Any other refused release explains the leak, if the block is never freed.
 * - Any other call of the runtime, and a value that the program merely had in hand, says nothing.
 * - After the teardown, a block is in doubt if the function that held it cannot be told. */
#include "model/refused_calls.h"

#include "base/pattern.h"

#define KIND(name) KIND_BIT(CAPTURE_##name)

/* The runtime's functions that release their first argument, and of which kinds. */
static const struct release {
    const char *pattern;
    kind_set kinds;
} releases[] = {
    {"^cudaFree$", KIND(DEVICE) | KIND(MANAGED) | KIND(ASYNC) | KIND(EXTERNAL) | KIND(IPC)},
    {"^cudaFreeAsync", KIND(DEVICE) | KIND(ASYNC) | KIND(IPC)},
    {"^cudaFreeHost$", KIND(PINNED)},
    {"^cudaFree*Array$", KIND(ARRAY) | KIND(EXTERNAL)},
    {"^cudaStreamDestroy$", KIND(STREAM)},
    {"^cudaEventDestroy$", KIND(EVENT)},
    {"^cudaGraph*Destroy$", KIND(GRAPH)},
    {"^cudaLibraryUnload$", KIND(CODE)},
    {"^cudaDestroy*Object$", KIND(TEXTURE)},
    {"^cudaMemPoolDestroy$", KIND(MEMPOOL)},
    {"^cudaHostUnregister$", KIND(REGISTERED)},
    {"^cudaIpcCloseMemHandle$", KIND(IPC)},
    {"^cudaDestroyExternal", KIND(EXTERNAL)},
    {"^cudaGraphicsUnregisterResource$", KIND(EXTERNAL)},
};

/* What is known of a block, in rising order of certainty. */
enum fate {
    FATE_LEAKED,
    FATE_REFUSED,
    FATE_IN_DOUBT,
    FATE_FREED,
};

struct judge {
    const struct merge *merge;
    struct verdict {
        enum fate fate;
        const struct capture_refused_call *call; /* that decided it */
    } * blocks;                                  /* by the capture's indices */
    struct amount *freed;                        /* by the capture's site indices */
};

static size_t site_index(const struct capture *capture, size_t block)
{
    return (size_t)capture_site_index(capture, capture->blocks.items[block]->site);
}

/* Returns whether that changed the verdict. */
static bool raise_fate(struct judge *judge, const struct capture_refused_call *call,
                       const struct capture_held *held, enum fate fate)
{
    const struct capture *capture = judge->merge->capture;
    ptrdiff_t index = capture_block_index(capture, held->block);
    uint32_t state = capture->blocks.items[index]->state;
    if (judge->blocks[index].fate >= fate || state == CAPTURE_BLOCK_FREED ||
        (state != CAPTURE_BLOCK_LIVE && fate != FATE_REFUSED))
        return false;
    judge->blocks[index] = (struct verdict){fate, call};
    return true;
}

/* The function whose frame it is on the machine's stack, and not one inlined into it. */
static const struct frame *function_at(const struct trace *trace, size_t depth)
{
    const frames *list = &trace->locations[depth]->frames;
    return &list->items[list->count - 1];
}

static kind_set kinds_released_by(const struct frame *frame)
{
    for (size_t i = 0; i < LENGTH(releases); i++) {
        if (pattern_matches(releases[i].pattern, frame->short_name))
            return releases[i].kinds;
    }
    return 0;
}

/* A release has one argument, which its function moves to a register. That changes nothing if the
 * caller had it in the same one. It then shows by the function and its helper both having saved
 * that register. Handles can be small numbers, so no other frame's registers count. */
static void judge_release(struct judge *judge, const struct capture_refused_call *call,
                          size_t depth, kind_set kinds_released)
{
    const struct capture *capture = judge->merge->capture;
    enum fate fate = call->code == CAPTURE_CODE_TORN_DOWN ? FATE_FREED : FATE_REFUSED;
    unsigned own = 1u << depth, both = own | own >> 1;
    bool found = false;
    for (int by_saving = 0; by_saving < 2 && !found; by_saving++) {
        for (const struct capture_held *held = call->held; held < call->held + call->held_count;
             held++) {
            size_t site = site_index(capture, (size_t)capture_block_index(capture, held->block));
            if (by_saving ? (held->saved & both) != both : !(held->changed & own))
                continue;
            found = true;
            if (kinds_released & KIND_BIT(capture->sites.items[site]->kind) &&
                raise_fate(judge, call, held, fate))
                return;
        }
    }
}

static void judge_call(struct judge *judge, const struct capture_refused_call *call)
{
    if (call->held_count == 1 && !call->held->changed && !call->held->saved) {
        raise_fate(judge, call, call->held, FATE_REFUSED);
        return;
    }
    struct trace trace;
    merge_trace(judge->merge, call->stack, &trace);
    for (size_t i = 0; i < trace.depth && i < CAPTURE_HELD_FRAMES; i++) {
        const struct frame *frame = function_at(&trace, i);
        kind_set kinds_released = kinds_released_by(frame);
        if (kinds_released)
            judge_release(judge, call, i, kinds_released);
        if (kinds_released ||
            (frame->role == ROLE_RUNTIME && pattern_matches("^cuda", frame->short_name) &&
             !pattern_matches("^cudart", frame->short_name)))
            return;
    }
    if (call->code != CAPTURE_CODE_TORN_DOWN)
        return;

    /* The program's own function may give up before its cuMemFree, if it is the one that asked. */
    const struct frame *asker = trace.depth ? function_at(&trace, 0) : NULL;
    unsigned suspects = asker && asker->function && asker->role == ROLE_PROGRAM ? 1 : ~0u;
    for (size_t i = 0; i < call->held_count; i++) {
        if (call->held[i].changed & suspects)
            raise_fate(judge, call, &call->held[i], FATE_IN_DOUBT);
    }
}

/* Part of one call that the program made into a CUDA library. */
struct step {
    uint64_t place; /* of the program's call */
    uint64_t inner; /* tells the steps of one call apart */
    const struct frame *entry;
    uint64_t times;
};
typedef VECTOR(struct step) steps;

static void add_step(steps *list, const struct stack *stack, uint64_t inner, uint64_t times)
{
    const struct frame *entry = NULL;
    for (size_t i = 0; i < stack->headline; i++) {
        if (stack_role(stack, i) == ROLE_CUDA_LIBRARY)
            entry = stack->frames.items[i];
    }
    if (entry && entry->function && entry->vendor && times)
        PUSH(*list, (struct step){stack_hash_places(0, stack), inner, entry, times});
}

static int by_place(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return a->place != b->place ? COMPARE(a->place, b->place) : COMPARE(a->inner, b->inner);
}

/* How often the program called that library's functions that match. A step may lie in a loop of
 * the library's, so each place counts as often as its rarest step. The list is sorted. */
static uint64_t count_calls(const steps *list, const char *vendor, const char *pattern)
{
    uint64_t calls = 0, rarest = 0, times = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct step *step = &list->items[i], *next = i + 1 < list->count ? step + 1 : NULL;
        if (!strcmp(step->entry->vendor, vendor) &&
            pattern_matches(pattern, step->entry->short_name))
            count_add(&times, step->times);
        if (next && !by_place(step, next))
            continue;
        rarest = times && (!rarest || times < rarest) ? times : rarest;
        times = 0;
        if (!next || next->place != step->place) {
            count_add(&calls, rarest);
            rarest = 0;
        }
    }
    return calls;
}

/* A library's destroy function may stop at its first error, and so never show the handle's blocks.
 * They count as freed if the program made as many late destroy calls as it had handles left. */
static void judge_libraries(struct judge *judge)
{
    const struct merge *merge = judge->merge;
    const struct capture *capture = merge->capture;
    steps destroyed = {0}, made = {0};
    for (size_t i = 0; i < capture->refused_calls.count; i++) {
        const struct capture_refused_call *call = capture->refused_calls.items[i];
        if (call->code != CAPTURE_CODE_TORN_DOWN)
            continue;
        struct stack stack;
        merge_stack(merge, call->stack, &stack);
        add_step(&destroyed, &stack, call->stack, call->count);
        free(stack.frames.items);
    }
    for (size_t i = 0; destroyed.count && i < capture->sites.count; i++) {
        if (merge->sites[i])
            add_step(&made, &merge->sites[i]->stack, i, capture->sites.items[i]->live_blocks);
    }
    SORT(destroyed, by_place);
    SORT(made, by_place);
    for (size_t i = 0; i < made.count; i++) {
        const struct frame *entry = made.items[i].entry;
        const struct capture_site *site = capture->sites.items[made.items[i].inner];
        char *pattern = compose("^%s$", entry->short_name);
        uint64_t calls = count_calls(&destroyed, entry->vendor, "Destroy");
        if (calls && count_calls(&made, entry->vendor, pattern) <= calls)
            judge->freed[made.items[i].inner] =
                (struct amount){site->live_blocks, site->live_bytes};
        free(pattern);
    }
    free(destroyed.items);
    free(made.items);
}

/* Takes an amount out of what the latest process is proven to have leaked. */
static void reduce_share(const struct model *model, struct site *site, struct amount amount)
{
    for (size_t i = site->shares.count; i--;) {
        struct share *share = &site->shares.items[i];
        if (share->process != model->processes.count - 1)
            break;
        struct amount part = amount_least(share->amount, amount);
        share->amount = amount_less(share->amount, part);
        amount = amount_less(amount, part);
    }
}

static void count_as_freed(const struct merge *merge, struct site *site, struct amount amount)
{
    struct model *model = merge->model;
    struct process *process = &model->processes.items[model->processes.count - 1];
    site->leaked = amount_less(site->leaked, amount);
    site->live = amount_less(site->live, amount);
    if (!process->exited)
        site->unproven = amount_less(site->unproven, amount);
    reduce_share(model, site, amount);
    if (kind_is_block(site->kind)) {
        process->live_bytes = count_less(process->live_bytes, amount.bytes);
        count_add(&model->totals.frees, amount.blocks);
    }
}

static void explain(const struct merge *merge, struct site *site, struct verdict verdict,
                    struct amount amount)
{
    struct refusal refusal = {.code = verdict.call->code,
                              .in_doubt = verdict.fate == FATE_IN_DOUBT};
    refusal.key = merge_stack(merge, verdict.call->stack, &refusal.stack).calls;
    size_t i = 0;
    for (; i < site->refusals.count; i++) {
        const struct refusal *known = &site->refusals.items[i];
        if (known->key == refusal.key && known->code == refusal.code)
            break;
    }
    if (i == site->refusals.count)
        PUSH(site->refusals, refusal);
    else
        free(refusal.stack.frames.items);
    amount_add(&site->refusals.items[i].amount, amount);

    if (refusal.in_doubt && merge->capture->header->state == CAPTURE_EXITED) {
        amount = amount_least(amount, amount_less(site->leaked, site->unproven));
        amount_add(&site->in_doubt, amount);
        amount_add(&site->unproven, amount);
        reduce_share(merge->model, site, amount);
    }
}

void refused_calls_add(const struct merge *merge)
{
    const struct capture *capture = merge->capture;
    if (!capture->refused_calls.count)
        return;
    struct judge judge = {merge, allocate(capture->blocks.count + 1, sizeof *judge.blocks),
                          allocate(capture->sites.count + 1, sizeof *judge.freed)};
    for (size_t i = 0; i < capture->refused_calls.count; i++)
        judge_call(&judge, capture->refused_calls.items[i]);
    judge_libraries(&judge);

    for (size_t i = 0; i < capture->blocks.count; i++) {
        size_t site = site_index(capture, i);
        const struct capture_site *record = capture->sites.items[site];
        struct amount amount = {0};
        amount_add(&amount, (struct amount){1, capture->blocks.items[i]->bytes});
        bool is_settled = capture->blocks.items[i]->state == CAPTURE_BLOCK_LIVE &&
                          judge.freed[site].blocks >= record->live_blocks;
        if (!merge->sites[site] || is_settled || judge.blocks[i].fate == FATE_LEAKED)
            continue;
        if (judge.blocks[i].fate == FATE_FREED)
            amount_add(&judge.freed[site], amount);
        else
            explain(merge, merge->sites[site], judge.blocks[i], amount);
    }
    for (size_t i = 0; i < capture->sites.count; i++) {
        if (merge->sites[i] && judge.freed[i].blocks)
            count_as_freed(merge, merge->sites[i], judge.freed[i]);
    }
    free(judge.blocks);
    free(judge.freed);
}
