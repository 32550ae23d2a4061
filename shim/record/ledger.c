#include "record/ledger.h"

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/lock.h"
#include "driver/driver.h"
#include "record/capture_writer.h"
#include "record/floors.h"
#include "record/refusals.h"
#include "record/tests.h"
#include "record/timeline.h"
#include "shared/kinds.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    DEPARTURES = 1024,
    SPARES = 1024,
    /* Which of a site's blocks have their lifetime taken. */
    FIRST_TIMED = 16,
    TIMED_PERIOD = 256,
};

static struct {
    struct hashmap blocks[LEDGER_SPACES];
    /* Tensors come and go so fast that calloc and free, in a framework's large heap, would show. */
    struct block *spares[SPARES];
    unsigned spare_count;
    uint64_t graph_blocks;
    uint64_t pooled_bytes, peak_pooled_bytes;
    uint64_t held_on[MAX_DEVICES];
    struct departure {
        uint64_t address;
        const struct capture_site *site;
        bool reclaimed;
    } departures[DEPARTURES];
    unsigned departure_count;
    unsigned forks;
    int losses_expected;
    atomic_bool has_imports;
} ledger;

/* A slot's peak is never above the run's. */
static inline void add_to(uint64_t *level, uint64_t *slot_peak, uint64_t *peak, uint64_t bytes)
{
    *level += bytes;
    if (SELDOM(*slot_peak < *level)) {
        *slot_peak = *level;
        *peak = *peak < *level ? *level : *peak;
    }
}

/* Called before a site's live bytes change, so that a new peak need not visit every site. */
static inline void save_share_of_peak(struct capture_site *site)
{
    uint64_t peak = SELDOM(site->kind == CAPTURE_POOLED) ? ledger.peak_pooled_bytes
                                                         : capture->totals.peak_live_bytes;
    if (SELDOM(site->saved_for_peak != peak)) {
        site->saved_for_peak = peak;
        site->bytes_at_peak = site->live_bytes;
    }
}

SLOW static void read_clock(void)
{
    timeline_advance(clock_now());
}

SLOW static void note_lifetime(const struct block *block)
{
    read_clock();
    /* The logarithm, with the four bits after the leading one for its fraction. */
    uint64_t time = (timeline_now() - block->born) | 16;
    unsigned exponent = 63 - (unsigned)__builtin_clzll(time);
    block->site->lifetimes++;
    block->site->lifetime_logs += 16 * exponent + (time >> (exponent - 4) & 15) + 1;
}

static void count_held(const struct block *block, bool adds)
{
    const struct capture_site *site = block->site;
    if (!site || block->site_only)
        return;
    size_t bytes = block_extent(block);
    if (adds)
        add_to(&capture->totals.held_bytes, &timeline_slot()->held_bytes,
               &capture->totals.peak_held_bytes, bytes);
    else
        capture->totals.held_bytes -= bytes;
    if (site->device >= 0 && site->device < MAX_DEVICES && !kind_is_host_memory(site->kind) &&
        site->kind != CAPTURE_MANAGED)
        ledger.held_on[site->device] += adds ? bytes : -bytes;
}

uint64_t ledger_held_on(int ordinal)
{
    assert(lock_held(LOCK_GLOBAL));
    return ledger.held_on[ordinal];
}

static inline void add_bytes(struct capture_site *site, size_t size)
{
    site->bytes += size;
    site->live_bytes += size;
    if (SELDOM(site->live_bytes > site->peak_live_bytes)) {
        site->peak_live_bytes = site->live_bytes;
        floors_follow(site);
    }
}

/* Only memory's allocations read the clock anyway, and a site's marks need the time. */
SLOW static void note_most_blocks(struct capture_site *site, bool site_only)
{
    site->peak_live_blocks = site->live_blocks;
    floors_follow(site);
    if (site_only)
        read_clock();
}

static void count_graph_blocks(int change)
{
    ledger.graph_blocks += change;
    capture->gaps &= ~CAPTURE_GAP_GRAPH_MEMORY;
    capture->gaps |= ledger.graph_blocks ? CAPTURE_GAP_GRAPH_MEMORY : 0;
}

SLOW static void enter_test(struct block *block)
{
    block->of_test = tests_note_issued(&block->memory, block->site);
}

static inline void issue(struct block *block, struct capture_site *site)
{
    size_t size = block->memory.size;
    block->site = site;
    block->issued = true;
    if (!site) {
        count_graph_blocks(+1);
        return;
    }
    floors_note_allocation(site);
    /* The added term shifts the sample, so that it does not always hit the same pass of a loop. */
    uint64_t number = site->allocations++;
    block->timed = number < FIRST_TIMED || (number + number / TIMED_PERIOD) % TIMED_PERIOD == 0;
    if (SELDOM(block->timed))
        read_clock();
    block->born = timeline_now();
    if (SELDOM(tests_running))
        enter_test(block);

    save_share_of_peak(site);
    if (SELDOM(++site->live_blocks > site->peak_live_blocks))
        note_most_blocks(site, block->site_only);
    add_bytes(site, size);
    if (!SELDOM(block->site_only))
        add_to(&capture->totals.live_bytes, &timeline_slot()->live_bytes,
               &capture->totals.peak_live_bytes, size);
    else if (site->kind == CAPTURE_POOLED &&
             (ledger.pooled_bytes += size) > ledger.peak_pooled_bytes)
        ledger.peak_pooled_bytes = ledger.pooled_bytes;
}

void ledger_set_size(struct block *object, size_t size)
{
    assert(lock_held(LOCK_GLOBAL) && object->site_only && object->issued && !object->memory.size);
    object->memory.size = size;
    add_bytes(object->site, size);
}

uint32_t ledger_watch(struct block *block)
{
    assert(lock_held(LOCK_GLOBAL));
    if (block->memory.state != POOL_LIVE || !block->site)
        return 0;
    block->watched = true;
    return refusals_watch(block, block->site, block->memory.size);
}

SLOW static void unwatch(struct block *block, bool freed)
{
    if (block->watched)
        refusals_unwatch(block, freed);
    if (block->of_test)
        tests_note_gone(&block->memory, freed);
    block->watched = block->of_test = false;
}

void ledger_note_free(struct block *block)
{
    assert(lock_held(LOCK_GLOBAL) && block->issued);
    block->issued = false;
    if (SELDOM(block->watched || block->of_test))
        unwatch(block, true);
    if (!block->site) {
        count_graph_blocks(-1);
        return;
    }
    if (SELDOM(block->timed))
        note_lifetime(block);
    save_share_of_peak(block->site);
    floors_note_free();
    block->site->live_blocks--;
    block->site->live_bytes -= block->memory.size;
    if (!SELDOM(block->site_only))
        capture->totals.live_bytes -= block->memory.size;
    else if (block->site->kind == CAPTURE_POOLED)
        ledger.pooled_bytes -= block->memory.size;
}

struct block *ledger_find(enum ledger_space space, uint64_t address)
{
    assert(lock_held(LOCK_GLOBAL));
    return hashmap_find(&ledger.blocks[space], address);
}

/* Takes it out of the table and its pool, and leaves the struct to whoever holds it. */
static void unlist(struct block *block)
{
    if (block->listed)
        hashmap_remove(&ledger.blocks[block->space], block->memory.address);
    if (block->memory.pool)
        pool_remove(&block->memory);
    block->listed = false;
    block->context = NULL;
}

static void depart(struct block *block, bool reclaimed)
{
    assert(lock_held(LOCK_GLOBAL) && !block->issued);
    if (!block->site_only)
        ledger.departures[ledger.departure_count++ % DEPARTURES] =
            (struct departure){block->memory.address, block->site, reclaimed};
    count_held(block, false);
    unlist(block);
    if (block->site_only && ledger.spare_count < SPARES)
        ledger.spares[ledger.spare_count++] = block;
    else
        free(block);
}

void ledger_drop(struct block *block)
{
    depart(block, false);
}

/* Its memory is gone, though nobody freed it. */
SLOW static void reclaim(struct block *block)
{
    if (block->memory.state == POOL_CLAIMED) {
        unlist(block);
        return;
    }
    bool leaked = block->issued && block->site;
    block->timed = false;
    unwatch(block, false);
    if (block->issued)
        ledger_note_free(block);
    if (leaked) {
        block->site->reclaimed_blocks++;
        block->site->reclaimed_bytes += block->memory.size;
    }
    depart(block, leaked);
}

struct block *ledger_add(const struct ledger_entry *entry)
{
    struct block *block = ledger_find(entry->space, entry->address);
    if (block) {
        if (block->memory.state != POOL_CLAIMED && block->context && !ledger.losses_expected)
            capture_note_gap_locked(CAPTURE_GAP_BYPASSED);
        reclaim(block);
    }

    block = ledger.spare_count ? ledger.spares[--ledger.spare_count] : malloc(sizeof *block);
    if (!block || !hashmap_add(&ledger.blocks[entry->space], entry->address, block)) {
        capture_note_gap_locked(CAPTURE_GAP_HOST_MEMORY);
        free(block);
        return NULL;
    }
    *block = (struct block){0};
    block->site_only = entry->site && !kind_is_block(entry->site->kind);
    if (!block->site_only)
        read_clock();
    block->memory.address = entry->address;
    block->listed = true;
    block->space = entry->space;
    block->context = entry->context;
    block->padded = entry->capacity != 0;
    block->memory.size = entry->size;
    block->memory.capacity = block->padded ? entry->capacity : pool_footprint(entry->size);
    block->memory.state = POOL_LIVE;
    block->memory.reusable = entry->pool && block->padded;
    if (entry->pool)
        pool_add(entry->pool, &block->memory);
    issue(block, entry->site);
    count_held(block, true);
    return block;
}

void ledger_reissue(struct block *block, struct capture_site *site)
{
    assert(lock_held(LOCK_GLOBAL) && !block->issued && block->memory.state == POOL_LIVE);
    block->serial = ++capture->totals.cache_hits;
    issue(block, site);
}

void ledger_claim(struct block *block)
{
    assert(lock_held(LOCK_GLOBAL) && block->memory.state == POOL_LIVE);
    if (block->memory.pool)
        pool_claim(&block->memory);
    else
        block->memory.state = POOL_CLAIMED;
}

void ledger_revive(struct block *block)
{
    assert(lock_held(LOCK_GLOBAL) && block->memory.state == POOL_CLAIMED);
    if (block->memory.pool)
        pool_revive(&block->memory);
    else
        block->memory.state = POOL_LIVE;
    if (!block->listed)
        reclaim(block);
}

static void lose_context(struct block *block, bool exiting)
{
    if (!exiting || block->memory.state != POOL_LIVE) {
        reclaim(block);
        return;
    }
    if (block->memory.pool)
        pool_remove(&block->memory);
    block->context = NULL;
}

void ledger_end_context(const struct context *context, bool exiting)
{
    assert(lock_held(LOCK_GLOBAL));
    for (struct hashmap *index = ledger.blocks; index < ledger.blocks + LEDGER_SPACES; index++) {
        for (size_t i = 0; i < index->size; i++) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed block has left the slot
            for (struct block *block; (block = index->slots[i].item) && block->context == context;)
                lose_context(block, exiting);
        }
    }
}

void ledger_walk(void (*visit)(const struct block *block, void *data), void *data)
{
    assert(lock_held(LOCK_GLOBAL));
    for (struct hashmap *index = ledger.blocks; index < ledger.blocks + LEDGER_SPACES; index++) {
        for (size_t i = 0; i < index->size; i++) {
            if (index->slots[i].item)
                visit(index->slots[i].item, data);
        }
    }
}

void ledger_expect_losses(int change)
{
    assert(lock_held(LOCK_GLOBAL));
    ledger.losses_expected += change;
}

void ledger_share_pinned(unsigned forks)
{
    assert(lock_held(LOCK_GLOBAL));
    if (forks == ledger.forks)
        return;
    ledger.forks = forks;
    for (size_t i = 0; i < ledger.blocks[LEDGER_ADDRESSES].size; i++) {
        struct block *block = ledger.blocks[LEDGER_ADDRESSES].slots[i].item;
        if (block && block->issued && block->site && block->site->kind == CAPTURE_PINNED)
            block->shared = true;
    }
}

const struct capture_site *ledger_last_site_at(uint64_t address, bool *reclaimed)
{
    assert(lock_held(LOCK_GLOBAL));
    for (unsigned age = 1; age <= DEPARTURES; age++) {
        const struct departure *departure =
            &ledger.departures[(ledger.departure_count - age) % DEPARTURES];
        if (departure->address == address) {
            *reclaimed = departure->reclaimed;
            return departure->site;
        }
    }
    return NULL;
}

void ledger_note_imports(void)
{
    ledger.has_imports = true;
}

bool ledger_has_imports(void)
{
    return ledger.has_imports;
}
