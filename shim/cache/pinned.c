#include "cache/pinned.h"

#include "base/lock.h"
#include "base/settings.h"
#include "record/ledger.h"

#include <assert.h>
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
    struct pinned_span span;
    bool in_use;
};

static void look_for_neighbour(const struct block *block, void *data)
{
    struct host_page *page = data;
    uint64_t address = block->memory.address;
    page->in_use |= block->issued && block->site && block->site->kind == CAPTURE_PINNED &&
                    address < page->span.end && address + block->memory.size > page->span.start;
}

/* For the page around one of the block's words. */
static bool unprotect_shared(uint64_t word, uint64_t page_size)
{
    if (is_writable(word))
        return true;
    struct host_page page = {{word & -page_size, (word & -page_size) + page_size}, false};
    ledger_walk(look_for_neighbour, &page);
    return !page.in_use && make_writable(page.span.start, page.span.end);
}

struct pinned_span pinned_unprotect(uint64_t address, size_t size)
{
    assert(lock_held(LOCK_GLOBAL));
    uint64_t page = (uint64_t)getpagesize(), end = address + size;
    struct pinned_span span = {address, end}, whole = {(address + page - 1) & -page, end & -page};
    if (whole.start < whole.end && !make_writable(whole.start, whole.end))
        return (struct pinned_span){0};
    if (address < whole.start && !unprotect_shared(address, page))
        span.start = whole.start;
    if (whole.start <= whole.end && whole.end < end && !unprotect_shared(whole.end, page))
        span.end = whole.end;
    return span;
}

void pinned_clear(struct pinned_span span)
{
    if (span.start < span.end && settings.options.fill == FILL_AUTO)
        memset((void *)span.start, 0, span.end - span.start);
}
