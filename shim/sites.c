#include "sites.h"

#include "books.h"
#include "capture.h"
#include "loader.h"
#include "modules.h"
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
};

struct stack {
    struct capture_site *site; /* its first; nearly every stack has only one */
    const struct capture_stack *record;
    UT_hash_handle hh;
};

/* Finds a further site of a stack, or a bad free. */
struct link {
    struct link_key {
        const struct stack *stack;
        uint32_t type, detail[3];
    } key;
    void *record;
    UT_hash_handle hh;
};

static struct stack *stacks;
static struct link *links;
static struct stack no_stack;

static unsigned unloading;              /* dlclose calls under way */
static unsigned long long unloads_seen; /* the loader's count when recall last forgot */

static struct stack *intern(const struct trace *trace, const uint64_t *frames)
{
    size_t size = trace->depth * sizeof *frames;
    struct stack *stack;
    HASH_FIND(hh, stacks, frames, size, stack);
    if (stack)
        return stack;
    struct capture_stack *record = capture_reserve(CAPTURE_STACK, sizeof *record + size, false);
    if (!record)
        return &no_stack;
    record->depth = trace->depth;
    record->truncated = trace->truncated;
    memcpy(record->frames, frames, size);

    stack = calloc(1, sizeof *stack);
    if (stack)
        HASH_ADD_KEYPTR(hh, stacks, record->frames, size, stack);
    if (!stack || !HASH_ADDED(stack)) {
        capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
        free(stack);
        return &no_stack;
    }
    capture_commit(record);
    stack->record = record;
    return stack;
}

SLOW static struct stack *unwind_stack(const struct frame *frame)
{
    books_unlock();
    stopwatch_start();
    struct trace *trace = unwind(frame, settings.options.stack_depth);
    uint64_t *frames = trace ? malloc(trace->depth * sizeof *frames) : NULL;
    bool resolved = frames && modules_resolve(trace, frames);
    books_lock();

    struct stack *stack = resolved ? intern(trace, frames) : &no_stack;
    size_t limit = RECALL_BASE_BYTES + (size_t)HASH_COUNT(stacks) * RECALL_BYTES_PER_STACK;
    if (!frames)
        capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
    else if (!unloading)
        recall_learn(frame, trace, stack, limit);
    free(frames);
    free(trace);
    return stack;
}

struct stack *sites_stack(const struct frame *frame)
{
    assert(books_held());
    if (!settings.options.stack_depth)
        return &no_stack;
    struct stack *stack = unloading ? NULL : recall(frame);
    return stack ? stack : unwind_stack(frame);
}

uint32_t sites_stack_reference(const struct stack *stack)
{
    return capture_reference(stack->record);
}

static void *linked(const struct link_key *key)
{
    struct link *link;
    HASH_FIND(hh, links, key, sizeof *key, link);
    return link ? link->record : NULL;
}

static bool add_link(const struct link_key *key, void *record)
{
    struct link *link = calloc(1, sizeof *link);
    if (link) {
        link->key = *key;
        link->record = record;
        HASH_ADD(hh, links, key, sizeof *key, link);
    }
    if (link && HASH_ADDED(link))
        return true;
    capture->gaps |= CAPTURE_GAP_HOST_MEMORY;
    free(link);
    return false;
}

static struct capture_site *first_site(const struct stack *stack, enum capture_kind kind,
                                       int device)
{
    struct capture_site *site = stack->site;
    return site && site->kind == kind && site->device == device ? site : NULL;
}

static struct capture_site *find_site(struct stack *stack, enum capture_kind kind, int device)
{
    struct capture_site *site = first_site(stack, kind, device);
    if (site)
        return site;
    struct link_key key = {stack, CAPTURE_SITE, {kind, (uint32_t)device}};
    site = linked(&key);
    if (site)
        return site;

    site = capture_reserve(CAPTURE_SITE, sizeof *site, stack == &no_stack);
    if (!site || (stack->site && !add_link(&key, site)))
        return NULL;
    site->stack = capture_reference(stack->record);
    site->kind = kind;
    site->device = (int16_t)device;
    capture_commit(site);
    if (!stack->site)
        stack->site = site;
    return site;
}

SLOW static struct capture_site *other_site(struct stack *stack, enum capture_kind kind, int device)
{
    static struct capture_site unrecorded[CAPTURE_KINDS];
    struct capture_site *site = find_site(stack, kind, device);
    if (!site)
        site = find_site(&no_stack, kind, device);
    if (site)
        return site;
    unrecorded[kind].kind = kind;
    return &unrecorded[kind];
}

struct capture_site *sites_site(struct stack *stack, enum capture_kind kind, int device)
{
    assert(books_held());
    struct capture_site *site = first_site(stack, kind, device);
    return site ? site : other_site(stack, kind, device);
}

void sites_bad_free(struct stack *stack, enum capture_misuse misuse,
                    const struct capture_site *site, uint32_t code)
{
    assert(books_held());
    struct link_key key = {stack, CAPTURE_BAD_FREE, {misuse, capture_reference(site)}};
    struct capture_bad_free *record = linked(&key);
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
