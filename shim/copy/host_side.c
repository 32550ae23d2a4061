/* 1. The caller touches each of the program's pages, so that a signal arrives where the driver's
 *    would. The other threads follow behind, and claim the chunks piece by piece.
 * 2. If a touch takes a page fault, the rest of the memory is probably unmapped too. All threads
 *    then have Linux map it, which is 10 times as fast and raises no signal. Doing that always
 *    would halve the rate of a buffer's first copies, by moving its pages between Linux's lists. */
#include "copy/host_side.h"

#include "base/populate.h"
#include "base/sizes.h"
#include "copy/workers.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum {
    LINE = 64,
    PIECES = 16, /* of a chunk */
    TOUCH_STEP = 512 << 10,
    TABLE_SPAN = 2 << 20, /* of one page table, which has one lock */
};

struct counter {
    _Alignas(LINE) atomic_size_t value;
};

static struct {
    struct counter next_span, mapped_spans, end_span;
    struct counter next_piece, end_piece, done_pieces[RING_SLOTS];
    struct copy copy;
    struct chunks chunks;
    uint64_t first_page; /* of the first span */
    atomic_bool stopped;
} host;

/* Apart, since the caller writes it all the time. */
static struct {
    _Alignas(LINE) size_t touched; /* bytes */
    size_t allowed, done;          /* chunks */
    long faults;
} caller;

/* Claims the next number below `end`. */
static bool claim(struct counter *next, const struct counter *end, size_t *number)
{
    size_t limit = end->value;
    for (*number = next->value; *number < limit;) {
        if (atomic_compare_exchange_weak(&next->value, number, *number + 1))
            return true;
    }
    return false;
}

static uint64_t address_of(size_t at)
{
    return host.copy.host + at / host.copy.width * host.copy.host_pitch + at % host.copy.width;
}

/* Stores that pass the cache need no read of what they replace. Four ranges at once keep more of
 * the prefetchers busy. Unoptimised, the loop would lose to memcpy. */
static void move(char *to, const char *from, size_t size)
{
#if defined __x86_64__ && defined __OPTIMIZE__
    if (size >= 16 * (size_t)LINE) {
        size_t head = -(uintptr_t)to % LINE, quarter = (size - head) / 4 / LINE * LINE;
        memcpy(to, from, head);
        to += head, from += head, size -= head;
        for (size_t line = 0; line < quarter; line += LINE) {
            for (size_t at = line; at < 4 * quarter; at += quarter) {
#pragma GCC unroll 4
                for (size_t i = 0; i < LINE; i += sizeof(__m128i))
                    _mm_stream_si128((void *)(to + at + i),
                                     _mm_loadu_si128((const void *)(from + at + i)));
            }
        }
        to += 4 * quarter, from += 4 * quarter, size -= 4 * quarter;
    }
#endif
    memcpy(to, from, size);
}

static bool move_piece(void)
{
    size_t piece;
    if (!claim(&host.next_piece, &host.end_piece, &piece))
        return false;
    const struct copy *copy = &host.copy;
    size_t chunk = piece / PIECES, part = piece % PIECES, start = chunk * host.chunks.size;
    size_t size = smaller(host.chunks.size, copy_size(copy) - start);
    size_t at = start + size * part / PIECES, end = start + size * (part + 1) / PIECES;
    char *slot = chunks_slot(&host.chunks, chunk);
    for (size_t row = at / copy->width, x = at % copy->width; at < end; row++, x = 0) {
        char *own = (char *)copy->host + row * copy->host_pitch + x, *staged = slot + (at - start);
        size_t length = smaller(copy->width - x, end - at);
        move(copy->upload ? staged : own, copy->upload ? own : staged, length);
        at += length;
    }
#ifdef __x86_64__
    _mm_sfence();
#endif
    host.done_pieces[chunk % RING_SLOTS].value++;
    return true;
}

/* A failure only leaves the faults to the caller. */
static bool map_span(void)
{
    size_t span;
    if (!claim(&host.next_span, &host.end_span, &span))
        return false;
    uint64_t start = (host.first_page / TABLE_SPAN + span) * TABLE_SPAN;
    uint64_t end = smaller(start + TABLE_SPAN, address_of(copy_size(&host.copy) - 1) + 1);
    start = span ? start : host.first_page;
    madvise((void *)start, end - start, host.copy.upload ? POPULATE_READ : POPULATE_WRITE);
    host.mapped_spans.value++;
    return true;
}

static long count_faults(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static void publish(void)
{
    size_t size = copy_size(&host.copy);
    size_t usable = caller.touched == size ? host.chunks.count : caller.touched / host.chunks.size;
    size_t pieces = smaller(caller.allowed, usable) * PIECES;
    if (pieces != host.end_piece.value)
        host.end_piece.value = pieces;
}

static bool touch_pages(void)
{
    const struct copy *copy = &host.copy;
    size_t size = copy_size(copy), page = (size_t)getpagesize();
    if (caller.touched == size || host.mapped_spans.value < host.end_span.value)
        return false;
    /* The first step is short, since its pages may all fault. */
    size_t end = smaller(caller.touched + (caller.touched ? TOUCH_STEP : 4 * page), size);
    for (size_t row = caller.touched / copy->width; row * copy->width < end; row++) {
        uint64_t last = address_of(smaller(end, (row + 1) * copy->width) - 1);
        for (uint64_t at = address_of(caller.touched); at <= last; at = (at | (page - 1)) + 1) {
            if (copy->upload)
                (void)*(volatile char *)at;
            else
                *(volatile char *)at = 0;
        }
        caller.touched = smaller(end, (row + 1) * copy->width);
    }
    /* Whole pages between the rows are no part of the copy. */
    bool may_map = end < size && copy->host_pitch - copy->width < page && !host.end_span.value;
    if (may_map && count_faults() != caller.faults) {
        host.first_page = address_of(end) & -page;
        host.end_span.value = address_of(size - 1) / TABLE_SPAN - host.first_page / TABLE_SPAN + 1;
    }
    publish();
    return true;
}

static void work(void)
{
    for (uint64_t idle_since = 0;
         !host.stopped && host.next_piece.value < host.chunks.count * PIECES;) {
        if (map_span() || move_piece())
            idle_since = 0;
        else
            workers_pause(&idle_since);
    }
}

void host_side_begin(const struct copy *copy, const struct chunks *chunks, unsigned threads)
{
    memset(&host, 0, sizeof host);
    memset(&caller, 0, sizeof caller);
    host.copy = *copy;
    host.chunks = *chunks;
    workers_begin(threads - 1, work);
    caller.faults = count_faults();
}

void host_side_allow(size_t chunks)
{
    caller.allowed = chunks;
    publish();
}

bool host_side_help(void)
{
    return touch_pages() || map_span() || move_piece();
}

size_t host_side_done(void)
{
    /* A slot's count runs on from one turn of the ring to the next. */
    while (host.done_pieces[caller.done % RING_SLOTS].value >=
           (caller.done / RING_SLOTS + 1) * PIECES)
        caller.done++;
    return caller.done;
}

void host_side_end(void)
{
    host.stopped = true;
    workers_end();
}
