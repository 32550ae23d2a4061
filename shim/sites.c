#include "sites.h"

#include "books.h"
#include "capture.h"
#include "loader.h"
#include "modules.h"
#include "python.h"
#include "ranges.h"
#include "recall.h"
#include "settings.h"
#include "stopwatch.h"
#include "table.h"

#include <assert.h>
#include <stdlib.h>

enum {
    /* A frame that grows at run time makes one stack look like many, hence a limit. */
    RECALL_BASE_BYTES = 1 << 20,
    RECALL_BYTES_PER_STACK = 2 << 10,
    MAX_PYTHON_FRAMES = CAPTURE_MAX_FRAMES / 2,
};

struct stack {
    struct capture_site *site; /* its first outside any range; nearly every stack has only one */
    bool under_python;
    const struct capture_stack *record;
    UT_hash_handle hh;
    /* These two only under Python. */
    struct table *woven; /* by Python frames: the stack that they make together with this one */
    uint32_t slots[];
};

/* Finds a further site of a stack, or a bad free. */
struct link_key {
    const struct stack *stack;
    uint32_t type, detail[3];
};

static struct stack *stacks, *stacks_under_python;
static struct table *links;
static struct stack no_stack;

static unsigned unloading;              /* dlclose calls under way */
static unsigned long long unloads_seen; /* the loader's count when recall last forgot */

static struct stack *intern(const struct chain *chain, bool under_python)
{
    struct stack **table = under_python ? &stacks_under_python : &stacks, *stack;
    size_t size = chain->depth * sizeof *chain->frames;
    size_t slots_size = under_python ? chain->depth * sizeof *chain->slots : 0;
    HASH_FIND(hh, *table, chain->frames, size, stack);
    if (stack)
        return stack;
    struct capture_stack *record = capture_reserve(CAPTURE_STACK, sizeof *record + size, false);
    if (!record)
        return &no_stack;
    record->depth = chain->depth;
    record->truncated = chain->truncated;
    memcpy(record->frames, chain->frames, size);

    stack = calloc(1, sizeof *stack + slots_size);
    if (stack)
        HASH_ADD_KEYPTR(hh, *table, record->frames, size, stack);
    if (!stack || !HASH_ADDED(stack)) {
        capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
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
 * recall must tell a thread that Python called from one that it did not. */
static struct trace *take_trace(const struct frame *frame, unsigned depth, bool *under_python)
{
    if (!python_find())
        return unwind(frame, depth);
    struct trace *trace = unwind(frame, CAPTURE_MAX_FRAMES);
    if (!trace)
        return NULL;
    books_lock();
    unsigned needed = python_first_step(trace) + 1;
    books_unlock();
    *under_python = needed <= trace->depth;
    if (needed < depth)
        needed = depth;
    if (needed < trace->depth) {
        trace->depth = needed;
        trace->truncated = true;
    }
    return trace;
}

SLOW static struct stack *unwind_stack(const struct frame *frame)
{
    books_unlock();
    stopwatch_start();
    julia_lookup *julia = julia_find();
    bool under_python = false;
    struct trace *trace = take_trace(frame, settings.options.stack_depth, &under_python);
    struct chain *chain = trace ? calloc(1, sizeof *chain) : NULL;
    bool resolved = chain && modules_resolve(trace, settings.options.stack_depth, julia, chain);
    books_lock();

    struct stack *stack = resolved ? intern(chain, under_python) : &no_stack;
    size_t known = (size_t)HASH_COUNT(stacks) + HASH_COUNT(stacks_under_python);
    if (!chain)
        capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
    else if (!unloading)
        recall_learn(frame, trace, stack, RECALL_BASE_BYTES + known * RECALL_BYTES_PER_STACK);
    free(chain);
    free(trace);
    return stack;
}

/* Each Python frame goes just before the eval loop that runs it, or last if that was cut off. */
SLOW static struct stack *weave(const struct stack *native, const struct frame *frame,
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

__attribute__((noinline)) static struct stack *add_python(struct stack *native,
                                                          const struct frame *frame)
{
    unsigned most = settings.options.stack_depth;
    const struct python_frames *python =
        python_frames(most < MAX_PYTHON_FRAMES ? most : MAX_PYTHON_FRAMES);
    if (!python->count)
        return native;
    size_t size = python->count * sizeof *python->references;
    struct stack *stack = table_find(native->woven, python->references, size);
    if (!stack && (stack = weave(native, frame, python)) != &no_stack)
        table_add(&native->woven, python->references, size, stack);
    return stack;
}

struct stack *sites_stack(const struct frame *frame)
{
    assert(books_held());
    if (!settings.options.stack_depth)
        return &no_stack;
    struct stack *stack = unloading ? NULL : recall(frame);
    if (!stack)
        stack = unwind_stack(frame);
    return SELDOM(stack->under_python) ? add_python(stack, frame) : stack;
}

uint32_t sites_stack_reference(const struct stack *stack)
{
    return capture_reference(stack->record);
}

static bool add_link(const struct link_key *key, void *record)
{
    bool added = table_add(&links, key, sizeof *key, record);
    capture->gaps |= added ? 0 : CAPTURE_GAP_HOST_MEMORY;
    return added;
}

static struct capture_site *first_site(const struct stack *stack, enum capture_kind kind,
                                       int device)
{
    struct capture_site *site = stack->site;
    return site && site->kind == kind && site->device == device ? site : NULL;
}

static struct capture_site *find_site(struct stack *stack, enum capture_kind kind, int device,
                                      uint32_t range)
{
    struct capture_site *site = range ? NULL : first_site(stack, kind, device);
    if (site)
        return site;
    struct link_key key = {stack, CAPTURE_SITE, {kind, (uint32_t)device, range}};
    site = table_find(links, &key, sizeof key);
    if (site)
        return site;

    site = capture_reserve(CAPTURE_SITE, sizeof *site, stack == &no_stack && !range);
    bool is_first = !stack->site && !range;
    if (!site || (!is_first && !add_link(&key, site)))
        return NULL;
    site->stack = capture_reference(stack->record);
    site->kind = kind;
    site->device = (int16_t)device;
    site->range = range;
    capture_commit(site);
    if (is_first)
        stack->site = site;
    return site;
}

SLOW static struct capture_site *other_site(struct stack *stack, enum capture_kind kind, int device)
{
    static struct capture_site unrecorded[CAPTURE_KINDS];
    struct capture_site *site = find_site(stack, kind, device, ranges_innermost());
    if (!site)
        site = find_site(&no_stack, kind, device, 0);
    if (site)
        return site;
    unrecorded[kind].kind = kind;
    return &unrecorded[kind];
}

struct capture_site *sites_site(struct stack *stack, enum capture_kind kind, int device)
{
    assert(books_held());
    struct capture_site *site = first_site(stack, kind, device);
    return site && !SELDOM(ranges_open) ? site : other_site(stack, kind, device);
}

void sites_bad_free(struct stack *stack, enum capture_misuse misuse,
                    const struct capture_site *site, uint32_t code)
{
    assert(books_held());
    struct link_key key = {stack, CAPTURE_BAD_FREE, {misuse, capture_reference(site)}};
    struct capture_bad_free *record = table_find(links, &key, sizeof key);
    if (record) {
        record->count++;
        return;
    }
    record = capture_reserve(CAPTURE_BAD_FREE, sizeof *record, false);
    if (!record || !add_link(&key, record))
        return;
    record->stack = capture_reference(stack->record);
    record->site = capture_reference(site);
    record->misuse = misuse;
    record->code = code;
    record->count = 1;
    capture_commit(record);
}

void sites_unload_begin(void)
{
    books_lock();
    unloading++;
    books_unlock();
}

void sites_unload_end(void)
{
    unsigned long long unloads = loader_counts().unloads;
    books_lock();
    if (unloads != unloads_seen)
        recall_forget();
    unloads_seen = unloads;
    unloading--;
    books_unlock();
}
