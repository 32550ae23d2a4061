#include "stack/stacks.h"

#include "base/hashmap.h"
#include "base/hints.h"
#include "base/loader.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/sizes.h"
#include "record/capture_writer.h"
#include "record/stopwatch.h"
#include "stack/lang/julia.h"
#include "stack/lang/python.h"
#include "stack/modules.h"
#include "stack/stack_cache.h"
#include "stack/unwind.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    /* A frame that grows at run time makes one stack look like many, hence these limits. */
    CACHE_SHAPES_PER_STACK = 16,
    CACHE_BASE_BYTES = 1 << 20,
    CACHE_BYTES_PER_STACK = 2 << 10,
    MAX_PYTHON_FRAMES = CAPTURE_MAX_FRAMES / 2,
};

/* Under the global lock. */
static struct {
    struct hashmap known;            /* by a hash of the frames, or the next key that was free */
    struct bytemap *joined;          /* by the two stacks */
    unsigned unloading;              /* dlclose calls under way */
    unsigned long long unloads_seen; /* the loader's count when the stack cache was last cleared */
} stacks;
static struct stack no_stack;

static uint64_t hash_of(const struct chain *chain)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < chain->depth; i++)
        hash = (hash << 23 | hash >> 41) * 0x9e3779b97f4a7c15 + chain->frames[i];
    return hash;
}

static struct stack *intern(const struct chain *chain, bool under_python)
{
    size_t size = chain->depth * sizeof *chain->frames;
    size_t slots_size = under_python ? chain->depth * sizeof *chain->slots : 0;
    uint64_t key = hash_of(chain);
    struct stack *stack;
    for (; (stack = hashmap_find(&stacks.known, key)); key++) {
        if (stack->under_python == under_python && stack->record->depth == chain->depth &&
            !memcmp(stack->record->frames, chain->frames, size))
            return stack;
    }
    struct capture_stack *record = capture_reserve(CAPTURE_STACK, sizeof *record + size, false);
    if (!record)
        return &no_stack;
    record->depth = chain->depth;
    record->truncated = chain->truncated;
    memcpy(record->frames, chain->frames, size);

    stack = calloc(1, sizeof *stack + slots_size);
    if (!stack || !hashmap_add(&stacks.known, key, stack)) {
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
        free(stack);
        return &no_stack;
    }
    capture_commit(record);
    stack->record = record;
    stack->under_python = under_python;
    memcpy(stack->slots, chain->slots, slots_size);
    return stack;
}

/* With Python loaded, a trace runs on past the depth that is recorded, as far as the interpreter:
 * the stack cache must tell a thread that Python called from one that it did not. */
static struct trace *take_trace(const struct frame *frame, unsigned depth, bool *under_python)
{
    if (!python_find())
        return unwind(frame, depth);
    struct trace *trace = unwind(frame, CAPTURE_MAX_FRAMES);
    if (!trace)
        return NULL;
    global_lock();
    unsigned needed = python_first_step(trace) + 1;
    global_unlock();
    *under_python = needed <= trace->depth;
    if (needed < depth)
        needed = depth;
    if (needed < trace->depth) {
        trace->depth = needed;
        trace->truncated = true;
    }
    return trace;
}

/* After a quick walk, the cache would cost more than it saves for a stack that comes only once, or
 * in ever new shapes. */
static bool is_worth_caching(struct stack *stack, const struct trace *trace)
{
    if (!trace->quick || stack == &no_stack)
        return true;
    if (stack->walks_since != (uint32_t)trace->unloads)
        stack->walks = 0;
    stack->walks_since = (uint32_t)trace->unloads;
    return stack->walks <= CACHE_SHAPES_PER_STACK && stack->walks++ > 0;
}

/* Not SLOW, which would have all that it calls compiled for size. */
__attribute__((noinline)) static struct stack *unwind_and_lock(const struct frame *frame)
{
    stopwatch_start();
    julia_lookup *julia = julia_find();
    bool under_python = false;
    struct trace *trace = take_trace(frame, settings.options.stack_depth, &under_python);
    struct chain *chain = trace ? malloc(sizeof *chain) : NULL;
    bool resolved = chain && modules_resolve(trace, settings.options.stack_depth, julia, chain);
    global_lock();

    struct stack *stack = resolved ? intern(chain, under_python) : &no_stack;
    size_t limit = CACHE_BASE_BYTES + stacks.known.count * CACHE_BYTES_PER_STACK;
    if (!chain)
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
    else if (!stacks.unloading && is_worth_caching(stack, trace))
        stack_cache_add(frame, trace, stack, limit);
    free(chain);
    free(trace);
    return stack;
}

/* Each Python frame goes just before the eval loop that runs it, or last if that was cut off. */
SLOW static struct stack *interleave(const struct stack *native, const struct frame *frame,
                                     const struct python_frames *python)
{
    static struct chain chain;
    unsigned depth = native->record->depth, next = 0;
    if (depth > CAPTURE_MAX_FRAMES - python->count)
        depth = CAPTURE_MAX_FRAMES - python->count;
    chain.depth = 0;
    chain.truncated =
        python->truncated || native->record->truncated || depth < native->record->depth;
    for (unsigned i = 0; i < python->count; i++) {
        uintptr_t anchor = python->anchors[i] - (uintptr_t)frame;
        for (; next < depth && (next + 1 == depth || native->slots[next + 1] <= anchor); next++)
            chain_add(&chain, native->record->frames[next], 0);
        chain_add(&chain, CAPTURE_FRAME(CAPTURE_NAMED_MODULE, python->references[i]), 0);
    }
    for (; next < depth; next++)
        chain_add(&chain, native->record->frames[next], 0);
    return intern(&chain, false);
}

static const struct python_frames *read_python(void)
{
    unsigned most = settings.options.stack_depth;
    return python_frames(smaller(most, MAX_PYTHON_FRAMES));
}

__attribute__((noinline)) static struct stack *add_python(struct stack *native,
                                                          const struct frame *frame)
{
    const struct python_frames *python = read_python();
    if (!python->count)
        return native;
    size_t size = python->count * sizeof *python->references;
    struct stack *stack = bytemap_find(native->with_python, python->references, size);
    if (!stack && (stack = interleave(native, frame, python)) != &no_stack)
        bytemap_add(&native->with_python, python->references, size, stack);
    return stack;
}

struct stack *stacks_find_and_lock(const struct frame *frame)
{
    lock_check_order(LOCK_LOADER);
    global_lock();
    if (!settings.options.stack_depth)
        return &no_stack;
    struct stack *stack = stacks.unloading ? NULL : stack_cache_find(frame);
    if (SELDOM(!stack)) {
        global_unlock();
        stack = unwind_and_lock(frame);
    }
    return SELDOM(stack->under_python) ? add_python(stack, frame) : stack;
}

SLOW static struct stack *intern_python(const struct python_frames *python)
{
    static struct chain chain;
    chain.depth = 0;
    chain.truncated = python->truncated;
    for (unsigned i = 0; i < python->count; i++)
        chain_add(&chain, CAPTURE_FRAME(CAPTURE_NAMED_MODULE, python->references[i]), 0);
    return intern(&chain, false);
}

struct stack *stacks_find_python_and_lock(void)
{
    static atomic_bool looked;
    if (SELDOM(!looked)) {
        python_find();
        looked = true;
    }
    global_lock();
    const struct python_frames *python = read_python();
    if (!python->count)
        return NULL;
    size_t size = python->count * sizeof *python->references;
    struct stack *stack = bytemap_find(no_stack.with_python, python->references, size);
    if (!stack && (stack = intern_python(python)) != &no_stack)
        bytemap_add(&no_stack.with_python, python->references, size, stack);
    return stack;
}

SLOW static struct stack *intern_joined(struct stack *const parts[2])
{
    static struct chain chain;
    chain.depth = 0;
    chain.truncated = parts[1]->record->truncated;
    for (int part = 0; part < 2; part++) {
        for (unsigned i = 0; i < parts[part]->record->depth; i++)
            chain_add(&chain, parts[part]->record->frames[i], 0);
    }
    return intern(&chain, false);
}

struct stack *stacks_join(struct stack *inner, struct stack *outer)
{
    assert(lock_held(LOCK_GLOBAL));
    if (!outer || !outer->record)
        return inner ? inner : outer;
    if (!inner || !inner->record)
        return outer;
    struct stack *parts[2] = {inner, outer};
    struct stack *stack = bytemap_find(stacks.joined, parts, sizeof parts);
    if (!stack && (stack = intern_joined(parts)) != &no_stack)
        bytemap_add(&stacks.joined, parts, sizeof parts, stack);
    return stack;
}

struct stack *stacks_find(const struct frame *frame)
{
    struct stack *stack = stacks_find_and_lock(frame);
    global_unlock();
    return stack;
}

struct stack *stacks_find_native_and_lock(const struct frame *frame, unsigned depth)
{
    struct trace *trace = unwind(frame, depth);
    struct chain *chain = trace ? malloc(sizeof *chain) : NULL;
    bool resolved = chain && modules_resolve(trace, depth, NULL, chain);
    global_lock();
    struct stack *stack = resolved ? intern(chain, false) : &no_stack;
    free(chain);
    free(trace);
    return stack;
}

struct stack *stacks_none(void)
{
    return &no_stack;
}

uint32_t stacks_reference(const struct stack *stack)
{
    return capture_reference(stack->record);
}

void stacks_unload_begin(void)
{
    global_lock();
    stacks.unloading++;
    global_unlock();
}

void stacks_unload_end(void)
{
    unsigned long long unloads = loader_counts().unloads;
    global_lock();
    if (unloads != stacks.unloads_seen)
        stack_cache_clear();
    stacks.unloads_seen = unloads;
    stacks.unloading--;
    global_unlock();
}
