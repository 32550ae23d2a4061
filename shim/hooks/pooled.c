#include "hooks/pooled.h"

#include "base/lock.h"
#include "base/settings.h"
#include "base/state.h"
#include "hooks/out_of_memory.h"
#include "record/capture_writer.h"
#include "record/ledger.h"
#include "record/stopwatch.h"
#include "record/tests.h"
#include "stack/lang/googletest.h"
#include "stack/sites.h"

#include <string.h>

enum {
    MOST_POOLS = 64,
    NAME_SIZE = 64,
};

/* Under the global lock. A program has few, and a name's address may be reused for another. */
static struct {
    unsigned count;
    const struct capture_range *names[MOST_POOLS];
} pools;

SLOW static const struct capture_range *add_pool(const char *name)
{
    size_t length = strnlen(name, NAME_SIZE - 1);
    struct capture_range *record =
        pools.count < MOST_POOLS
            ? capture_reserve(CAPTURE_RANGE, sizeof *record + length + 1, false)
            : NULL;
    if (!record) {
        capture_note_gap_locked(CAPTURE_GAP_SITE_LIMIT);
        return NULL;
    }
    memcpy(record->name, name, length);
    capture_commit(record);
    return pools.names[pools.count++] = record;
}

/* The pool's place in the table, or MOST_POOLS. */
static unsigned find_pool(const char *name)
{
    unsigned i = 0;
    while (i < pools.count && strncmp(pools.names[i]->name, name, NAME_SIZE - 1) != 0)
        i++;
    return i < pools.count || add_pool(name) ? i : MOST_POOLS;
}

/* One pool may be built on another, and give out the same address. */
static uint64_t key_of(unsigned pool, uint64_t address)
{
    return address ^ (uint64_t)pool << POOLED_ADDRESS_BITS;
}

static void forget(uint64_t key)
{
    struct block *block = ledger_find(LEDGER_POOLED, key);
    if (block) {
        ledger_note_free(block);
        ledger_drop(block);
    }
}

/* Enters the library, if this process is recording. */
static bool enter(void)
{
    if (state_phase() != PHASE_RUNNING || state_set_inside(true))
        return false;
    googletest_poll();
    return true;
}

static void leave(void)
{
    stopwatch_discard();
    state_set_inside(false);
}

__attribute__((noinline)) static struct stack *find_native_stack_and_lock(struct origin origin)
{
    return stacks_join(stacks_find_and_lock(origin.frame), origin.outer);
}

static struct stack *find_stack_and_lock(struct origin origin)
{
    struct stack *stack = NULL;
    /* --per-test needs the native frames, to tell a library's workspace from a test's tensor. */
    if (origin.by_python && !settings.per_test) {
        stack = stacks_find_python_and_lock();
        if (stack || origin.outer)
            return stacks_join(stack, origin.outer);
        global_unlock();
    }
    return find_native_stack_and_lock(origin);
}

struct stack *pooled_python_stack(void)
{
    if (!enter())
        return NULL;
    struct stack *stack = stacks_find_python_and_lock();
    global_unlock();
    leave();
    return stack;
}

void pooled_failed(struct origin origin, const struct pooled *block)
{
    if (!enter())
        return;
    struct stack *stack = find_stack_and_lock(origin);
    global_unlock();
    out_of_memory_note_in_pool(stack, block->size, block->device);
    leave();
}

void pooled_allocated(struct origin origin, const struct pooled *block)
{
    if (!enter())
        return;
    struct stack *stack = find_stack_and_lock(origin);
    unsigned pool = find_pool(block->pool);
    if (pool < MOST_POOLS) {
        struct ledger_entry entry = {
            .space = LEDGER_POOLED,
            .address = key_of(pool, block->address),
            .size = block->size,
            .site = sites_find_in_pool(stack, capture_reference(pools.names[pool]), block->device),
        };
        forget(entry.address); /* the pool has taken it back without saying so */
        if (entry.site)
            ledger_add(&entry);
    }
    global_unlock();
    leave();
}

void pooled_freed(const char *pool, uint64_t address)
{
    if (!enter())
        return;
    global_lock();
    forget(key_of(find_pool(pool), address));
    global_unlock();
    leave();
}
