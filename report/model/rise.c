/* A site grows if its marks end in a long, even staircase that lasts until about the program's end.
 * What is loaded or cached once stops rising while the program goes on. */
#include "model/rise.h"

#include "model/timeline.h"
#include "shared/kinds.h"

#include <math.h>

enum {
    LEAST_MARKS = 12,
    LEAST_OBJECTS = 32, /* programs do make a dozen streams one by one */
    BUSY_STEP = 16,     /* in progress: more than it takes to load a layer */
    SLOTS_PER_BIT = CAPTURE_SLOTS / 64,
    LEAST_PEAKS = 8,
    LEAST_DOUBLINGS = 2,
};

/* The marks from `first` to `last`, both included. */
struct stairs {
    const struct capture_mark *first, *last;
    bool by_count, by_clock;
};

static double height(const struct stairs *stairs, const struct capture_mark *mark)
{
    return (double)(stairs->by_count ? mark->blocks : mark->bytes);
}

static double place(const struct stairs *stairs, const struct capture_mark *mark)
{
    return (double)(stairs->by_clock ? mark->ns : mark->progress);
}

static double span(const struct stairs *stairs)
{
    return place(stairs, stairs->last) - place(stairs, stairs->first);
}

/* No pause takes over a quarter of it, and its first stair is not the end of a warm-up. */
static bool is_even(const struct stairs *stairs)
{
    const struct capture_mark *first = stairs->first, *last = stairs->last;
    for (const struct capture_mark *mark = first; mark < last; mark++) {
        double width = place(stairs, mark + 1) - place(stairs, mark);
        if (width <= 0 || 4 * width > span(stairs))
            return false;
    }
    double usual = (height(stairs, last) - height(stairs, first + 1)) / (double)(last - first - 1);
    return height(stairs, first + 1) - height(stairs, first) <= 4 * usual;
}

/* Moves `first` up until the stairs are even. */
static bool find_even(struct stairs *stairs)
{
    for (; stairs->last - stairs->first + 1 >= LEAST_MARKS; stairs->first++) {
        if (is_even(stairs))
            return true;
    }
    return false;
}

/* Marks at one progress are one stair, however slowly the program made them, unless it ended on
 * enough of them to judge by the clock. `room` is for the result. */
static struct stairs choose_stairs(struct stairs all, struct capture_mark room[CAPTURE_MARKS])
{
    const struct capture_mark *latest = all.first;
    size_t count = 0;
    for (const struct capture_mark *mark = all.first; mark <= all.last; mark++) {
        if (!count || mark->progress != latest->progress)
            room[count++] = *(latest = mark);
    }
    if (all.last - latest + 1 >= LEAST_MARKS)
        return (struct stairs){latest, all.last, all.by_count, .by_clock = true};
    return (struct stairs){room, room + count - 1, all.by_count, .by_clock = false};
}

static bool lasts(const struct stairs *stairs, const struct capture *capture,
                  const struct capture_floors *floors)
{
    const struct capture_mark *first = stairs->first, *last = stairs->last;
    double rest = (double)capture->progress->turns + (double)capture->progress->launches -
                  (double)last->progress;
    if (stairs->by_clock)
        return rest <= 0 && (capture->header->state != CAPTURE_EXITED ||
                             (double)timeline_duration(capture) - (double)last->ns <= span(stairs));
    double steps = fmax((double)last->blocks - (double)first->blocks, (double)(last - first));
    double step = span(stairs) / steps;
    double allowed = 4 * step + 2 * ((double)floors->longest_wait + (double)floors->second_fall);
    if (step >= BUSY_STEP) /* such as a training loop, which an evaluation may follow */
        allowed = fmax(allowed, span(stairs) / 4);
    return rest <= fmin(allowed, span(stairs) / 2);
}

/* The second of two equal steps, whose first the site has given back. */
static bool is_repeat(const struct stairs *stairs, const struct capture_floors *floors,
                      const struct capture_site *site)
{
    double before = (double)stairs->first->allocations, all = (double)site->allocations;
    return !stairs->by_clock && (double)floors->longest_fall >= span(stairs) / 2 &&
           fabs(all - 2 * before) <= all / 10;
}

static uint64_t at_most(double value, uint64_t most)
{
    most = most < INT64_MAX ? most : INT64_MAX;
    return value >= (double)most ? most : value > 0 ? (uint64_t)round(value) : 0;
}

/* The marks miss a site's first and last allocations, which are taken to be like the others. */
static struct rise measure(const struct stairs *stairs, const struct capture_site *site)
{
    const struct capture_mark *first = stairs->first, *last = stairs->last;
    uint64_t marked = count_less(last->allocations, first->allocations);
    if (!marked)
        return (struct rise){0};
    uint64_t all = count_less(site->allocations,
                              first->allocations > CAPTURE_UNMARKED ? first->allocations : 0);
    double scale = (double)all / (double)marked;
    double blocks = (double)count_less(last->blocks, first->blocks);
    uint64_t kept = at_most(scale * blocks, site->peak_live_blocks);
    /* One block that is replaced by ever larger ones grows at each allocation. */
    bool piles_up = blocks >= (double)(last - first);
    if (piles_up)
        scale = (double)kept / blocks;
    double bytes = scale * (double)count_less(last->bytes, first->bytes);
    return (struct rise){
        .amount = {kept, at_most(bytes, site->peak_live_bytes)},
        .steps = piles_up ? kept : at_most((double)all, INT64_MAX),
        .ns = at_most(scale * (double)count_less(last->ns, first->ns), INT64_MAX),
    };
}

/* A pool that doubles when full takes memory too seldom for a staircase. If what it holds grows
 * steadily, each step comes about twice as late as the one before, and the last near half-way. */
static struct rise doubling(const struct capture *capture, const struct stairs *stairs,
                            const struct capture_site *site)
{
    const struct capture_mark *last = stairs->last, *mark = last;
    while (mark > stairs->first && mark->bytes / 3 >= mark[-1].bytes / 2 &&
           count_less(mark->progress, mark[-1].progress) >= BUSY_STEP)
        mark--;
    double end = (double)capture->progress->turns + (double)capture->progress->launches;
    if (last - mark < LEAST_DOUBLINGS || 3 * (double)last->progress < end)
        return (struct rise){0};
    return (struct rise){{site->peak_live_blocks, site->peak_live_bytes}, .doubles = true};
}

struct rise rise_of_floors(const struct capture *capture, const struct capture_floors *floors,
                           const struct capture_site *site)
{
    /* If the site has twice given back what it had held for so long, it may do so again. */
    size_t count = floors->count;
    while (count &&
           count_less(floors->latest, floors->marks[count - 1].progress) / 2 < floors->second_fall)
        count--;
    if (!count || !capture->progress)
        return (struct rise){0};
    struct capture_mark room[CAPTURE_MARKS];
    struct stairs all = {floors->marks, floors->marks + count - 1,
                         .by_count = kind_is_object(site->kind)};
    struct stairs stairs = choose_stairs(all, room);
    if (!find_even(&stairs))
        return doubling(capture, &all, site);
    if (!lasts(&stairs, capture, floors) || is_repeat(&stairs, floors, site))
        return (struct rise){0};
    struct rise rise = measure(&stairs, site);
    uint64_t duration = timeline_duration(capture);
    if (duration && rise.ns > duration) /* it was scaled up from the marks */
        rise.ns = duration;
    return stairs.by_count && rise.amount.blocks < LEAST_OBJECTS ? (struct rise){0} : rise;
}

/* From the first live byte to the last. CUDA's start-up and exit can be most of a short run. */
static uint64_t slots_in_use(const struct capture_timeline *timeline)
{
    uint64_t first = 0, end = timeline->slots_used;
    while (first < end && !timeline->slots[first].live_bytes)
        first++;
    while (first < end && !timeline->slots[end - 1].live_bytes)
        end--;
    return end - first;
}

/* The rises must span half of the time in which memory was live, with no long pause. */
struct rise rise_of_peaks(const struct capture *capture, const struct capture_site *site)
{
    struct rise rise = {0};
    uint64_t bits = site->rises;
    if (!capture->timeline || __builtin_popcountll(bits) < LEAST_PEAKS)
        return rise;
    bits >>= __builtin_ctzll(bits);
    unsigned length = 64 - __builtin_clzll(bits), longest_pause = 0;
    for (unsigned pause = 0; bits; bits >>= 1) {
        pause = bits & 1 ? 0 : pause + 1;
        if (pause > longest_pause)
            longest_pause = pause;
    }
    if (2 * (uint64_t)length * SLOTS_PER_BIT >= slots_in_use(capture->timeline) &&
        4 * longest_pause <= length)
        amount_add(&rise.amount, (struct amount){site->peak_live_blocks, site->peak_live_bytes});
    return rise;
}

bool rise_any(const struct rise *rise)
{
    return rise->amount.blocks || rise->amount.bytes;
}

/* One step of the program may be several of a site that it calls in a loop, so the fewest count. */
void rise_add(struct rise *sum, const struct rise *more)
{
    if (!rise_any(sum) || more->steps < sum->steps)
        sum->steps = more->steps;
    amount_add(&sum->amount, more->amount);
    keep_largest(&sum->ns, more->ns);
    sum->doubles |= more->doubles;
}
