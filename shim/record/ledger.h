/* Every block that the program or the cache holds, and what each adds to its site and to the
 * totals. Driver objects and the blocks inside others' pools are here too, but add only to their
 * sites. Everything here needs the global lock. */
#pragma once

#include "pool/pool.h"
#include "shared/capture_format.h"

/* Handles and addresses may have the same value. */
enum ledger_space {
    LEDGER_ADDRESSES,
    LEDGER_ARRAYS,
    LEDGER_PHYSICAL,
    LEDGER_OBJECTS,
    LEDGER_POOLED,
    LEDGER_SPACES,
};

struct context;

struct block {
    /* Its address, size and state are in use whether or not it belongs to a pool. Only the
     * thread that has CLAIMED a block may dispose of it. */
    struct pool_block memory;
    struct capture_site *site; /* the latest; NULL for a graph's memory, which is not counted */
    struct context *context;   /* whose end takes it; NULL if none does */
    uint64_t born;             /* on the timeline, when it was last issued */
    uint64_t serial : 49;      /* of the cache hit that last issued it; 0 before the first */
    uint64_t space : 3;        /* enum ledger_space */
    uint64_t site_only : 1;    /* an object's `serial` counts the references beyond the first */
    uint64_t launched : 1;     /* an instantiated graph has been */
    uint64_t padded : 1;       /* the driver knows it by its capacity, not its size */
    uint64_t issued : 1;       /* counted as live */
    uint64_t timed : 1;        /* `born` is exact, and its lifetime a sample */
    uint64_t watched : 1;      /* a refused call refers to it: see refusals.h */
    uint64_t of_test : 1;      /* a test made it: see tests.h */
    uint64_t listed : 1;       /* ledger_find finds it */
    uint64_t shared : 1;       /* with another process or device, so only the driver may free it */
    uint64_t copied_elsewhere : 1; /* by another context, which the driver's free waits for */
};

static inline struct block *block_of(struct pool_block *memory)
{
    return (struct block *)memory;
}

/* Its length as far as the driver knows. */
static inline size_t block_extent(const struct block *block)
{
    return block->padded ? block->memory.capacity : block->memory.size;
}

struct block *ledger_find(enum ledger_space space, uint64_t address);

/* What the driver has just given. `capacity` is 0 if it was asked for exactly `size`. */
struct ledger_entry {
    enum ledger_space space;
    uint64_t address;
    size_t size, capacity;
    struct capture_site *site;
    struct context *context;
    struct pool *pool; /* or NULL */
};

/* Returns the block, issued, or notes the gap and returns NULL. */
struct block *ledger_add(const struct ledger_entry *entry);

/* A block from pool_take goes to the program. */
void ledger_reissue(struct block *block, struct capture_site *site);

/* For an object whose size was not known when it was added. */
void ledger_set_size(struct block *object, size_t size);

/* LIVE to CLAIMED and back. */
void ledger_claim(struct block *block);
void ledger_revive(struct block *block);

/* The program has freed it. */
void ledger_note_free(struct block *block);

/* For a refused call to refer to: the record of a live block that has a site, or 0. */
uint32_t ledger_watch(struct block *block);

/* The driver has it back. */
void ledger_drop(struct block *block);

/* A context has ended, and its memory with it. If the process is `exiting`, live blocks stay in
 * the ledger, because a later destructor may still mean to free them. */
void ledger_end_context(const struct context *context, bool exiting);

/* The bytes held on a device, without managed memory, which nvidia-smi does not count either. */
uint64_t ledger_held_on(int ordinal);

void ledger_walk(void (*visit)(const struct block *block, void *data), void *data);

/* Between +1 and -1 a call may be ending a context, so an address may come back unfreed. */
void ledger_expect_losses(int change);

/* A forked child may go on reading pinned blocks, so those live at a fork are never reused. */
void ledger_share_pinned(unsigned forks);

/* Who allocated the block that was last at `address`, if it left lately. */
const struct capture_site *ledger_last_site_at(uint64_t address, bool *reclaimed);

/* Whether the program may hold memory that the ledger never saw allocated. These need no lock. */
void ledger_note_imports(void);
bool ledger_has_imports(void);
