/* A return address fixes the size of its caller's frame, and so the slot that holds the next return
 * address. Hence a stack is the one seen before if the slots that the unwinder read then hold the
 * same words now, and by induction each slot read here is one that the unwinder would read too.
 * Frames that grow at run time are found through the frame pointer, so before such a frame's slot a
 * guard checks that the saved frame pointer is at the same distance. A frame that switches stacks
 * may be found through any register, so a slot outside the thread's stack is tested before it is
 * read.
 *
 * The probes form a tree. A path is a run of them that ends at a stack. Where a probe finds another
 * word than it expects, a table gives the path that continues from that probe and word. A lookup
 * costs one load per frame, none depending on another, and a hash per branch. */
#include "stack/stack_cache.h"

#include "base/hashmap.h"
#include "base/lock.h"
#include "base/readable.h"

#include <assert.h>
#include <stdlib.h>

struct __attribute__((packed, aligned(4))) probe {
    uintptr_t expected;
    uint32_t slot : 31, is_guard : 1;
};

struct branch {
    const struct probe *probe;
    uintptr_t found;
};

struct path {
    struct branch from;
    struct stack *stack;
    unsigned length;
    uint32_t reach; /* its greatest slot */
    struct probe probes[];
};

static struct {
    struct path *root;
    struct hashmap branches;
    size_t bytes;
} tree;

UNSANITIZED static inline uintptr_t read_probe(const struct frame *frame, const struct probe *probe)
{
    uintptr_t word = *(const uintptr_t *)((const char *)frame + probe->slot);
    if (!probe->is_guard)
        return word;
    /* Relative, so that threads share paths. A register that points elsewhere is just data. */
    uintptr_t distance = word - (uintptr_t)frame;
    return distance <= UINT32_MAX ? distance : 0;
}

/* Whether the probes that a lookup will read, up to the first that differs, are there. */
SLOW static bool can_follow(const struct frame *frame, const struct path *path)
{
    struct readable known = readable_around((uintptr_t)frame);
    for (const struct probe *probe = path->probes; probe < path->probes + path->length; probe++) {
        if (!readable_at(&known, (uintptr_t)frame + probe->slot))
            return false;
        if (read_probe(frame, probe) != probe->expected)
            break;
    }
    return true;
}

static inline uint64_t key_of(struct branch from)
{
    return (uintptr_t)from.probe * 0xff51afd7ed558ccd + from.found;
}

static inline struct path *follow(struct branch from)
{
    struct path *path = hashmap_find(&tree.branches, key_of(from));
    return path && path->from.probe == from.probe ? path : NULL;
}

struct stack *stack_cache_find(const struct frame *frame)
{
    assert(lock_held(LOCK_GLOBAL));
    size_t known = readable_in_stack(frame);
    for (const struct path *path = tree.root; path;) {
        if (SELDOM(path->reach >= known) && !can_follow(frame, path))
            return NULL;
        const struct probe *probe = path->probes, *end = probe + path->length;
        uintptr_t found = 0;
        while (probe < end && (found = read_probe(frame, probe)) == probe->expected)
            probe++;
        if (probe == end)
            return path->stack;
        path = follow((struct branch){probe, found});
    }
    return NULL;
}

/* Walks the tree to where it has no answer, and counts the trace's steps that it checked on the
 * way. False if it has one after all, or if its probes are not where the trace's are. */
static bool find_branch(const struct frame *frame, const struct trace *trace, struct branch *branch,
                        unsigned *checked)
{
    for (const struct path *path = tree.root; path; path = follow(*branch)) {
        unsigned i = 0;
        if (!can_follow(frame, path))
            return false;
        for (; i < path->length; i++) {
            const struct probe *probe = &path->probes[i];
            if (*checked == trace->depth ||
                (!probe->is_guard && probe->slot != trace->steps[(*checked)++].slot))
                return false;
            *branch = (struct branch){probe, read_probe(frame, probe)};
            if (branch->found != probe->expected)
                break;
        }
        if (i == path->length)
            return false;
    }
    return true;
}

static void add_probe(struct path *path, const struct frame *frame, uint32_t slot, bool is_guard)
{
    struct probe *probe = &path->probes[path->length++];
    *probe = (struct probe){.slot = slot, .is_guard = is_guard};
    path->reach = slot > path->reach ? slot : path->reach;
    probe->expected = read_probe(frame, probe);
}

void stack_cache_add(const struct frame *frame, const struct trace *trace, struct stack *stack,
                     size_t limit)
{
    assert(lock_held(LOCK_GLOBAL));
    struct branch from = {0};
    unsigned first = 0, probes = 0;
    if (!trace->repeatable || tree.bytes > limit || !find_branch(frame, trace, &from, &first))
        return;
    for (unsigned i = first; i < trace->depth; i++)
        probes += 1 + (trace->steps[i].guard != 0);
    size_t size = sizeof(struct path) + probes * sizeof(struct probe);
    struct path *path = calloc(1, size);
    if (!path)
        return;

    path->from = from;
    path->stack = stack;
    for (unsigned i = first; i < trace->depth; i++) {
        bool guard_passed = i == first && from.probe && from.probe->is_guard;
        if (trace->steps[i].guard && !guard_passed)
            add_probe(path, frame, trace->steps[i].guard, true);
        add_probe(path, frame, trace->steps[i].slot, false);
    }
    if (hashmap_find(&tree.branches, key_of(from)) ||
        !hashmap_add(&tree.branches, key_of(from), path)) {
        free(path);
        return;
    }
    tree.bytes += size;
    if (!tree.root)
        tree.root = path;
}

void stack_cache_clear(void)
{
    assert(lock_held(LOCK_GLOBAL));
    for (size_t i = 0; i < tree.branches.size; i++)
        free(tree.branches.slots[i].item);
    hashmap_clear(&tree.branches);
    tree.root = NULL;
    tree.bytes = 0;
}
