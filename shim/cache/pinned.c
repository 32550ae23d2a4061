#include "cache/pinned.h"

#include "base/hints.h"
#include "base/lock.h"
#include "base/settings.h"
#include "record/ledger.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_HOST_CLEARING = 128 << 10, /* that takes the host as long as a launch */
};

bool pinned_is_cleared_by_host(const struct pool_block *block)
{
    return block->capacity <= MOST_HOST_CLEARING && settings.options.fill == FILL_AUTO;
}

static bool make_writable(uint64_t start, uint64_t end)
{
    return mprotect((void *)start, end - start, PROT_READ | PROT_WRITE) == 0;
}

/* Linux ORs the word with 0, and fails where a write would raise a signal. */
static bool is_writable(uint64_t address)
{
    int nobody = 0;
    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0L, 0L, address,
                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

struct host_page {
    uint64_t start, end;
    uint64_t own; /* the block that asks */
    bool shared;
};

static void look_for_neighbour(const struct block *block, void *data)
{
    struct host_page *page = data;
    uint64_t address = block->memory.address;
    page->shared |= block->issued && block->site && block->site->kind == CAPTURE_PINNED &&
                    address != page->own && address < page->end &&
                    address + block->memory.size > page->start;
}

SLOW static bool unprotect_unless_shared(uint64_t start, uint64_t end, uint64_t own)
{
    struct host_page page = {start, end, own, false};
    global_lock();
    ledger_walk(look_for_neighbour, &page);
    global_unlock();
    return !page.shared && make_writable(start, end);
}

/* For the page around `word`, which the block at `own` does not fill. */
static bool unprotect_edge(uint64_t word, uint64_t own, uint64_t page)
{
    return is_writable(word) || unprotect_unless_shared(word & -page, (word & -page) + page, own);
}

static bool unprotect(uint64_t address, size_t size)
{
    uint64_t page = (uint64_t)getpagesize(), end = address + size;
    uint64_t inner_start = (address + page - 1) & -page, inner_end = end & -page;
    bool writable = inner_start >= inner_end || make_writable(inner_start, inner_end);
    if (address < inner_start)
        writable &= unprotect_edge(address, address, page);
    if (inner_start <= inner_end && inner_end < end)
        writable &= unprotect_edge(inner_end, address, page);
    return writable;
}

void pinned_renew(uint64_t address, size_t size, bool stale)
{
    if (settings.options.pool && unprotect(address, size) && stale &&
        settings.options.fill == FILL_AUTO)
        memset((void *)address, 0, size);
}
