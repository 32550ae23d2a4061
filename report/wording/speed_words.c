#include "wording/speed_words.h"

enum {
    /* Less is the setting up that any program does, or not worth a change. */
    LEAST_CALLS = 20,
    LEAST_NS = 10 * 1000 * 1000,
    LEAST_PERCENT = 5,
};

static const struct {
    const char *name, *what, *advice;
} costs[CAPTURE_COSTS] = {
    [CAPTURE_DEVICE] = {"device", "device memory that the driver served",
                        "The cache serves only sizes that come again, and blocks that are not "
                        "shared. If they are large, or come again after a pause, try a larger "
                        "GPUSHIM_CACHE_LIMIT"},
    [CAPTURE_PINNED] = {"pinned", "pinned memory that the driver served",
                        "The cache serves only sizes that come again. If they do, try a larger "
                        "GPUSHIM_HOST_CACHE_LIMIT"},
    [CAPTURE_MANAGED] = {"managed", "managed memory",
                         "gpushim does not pool it. Allocate it once and reuse it, or use "
                         "cudaMalloc"},
    [CAPTURE_ASYNC] = {"async", "cudaMallocAsync and its frees",
                       "The driver pools that memory itself. Reuse a block to save the calls"},
    [CAPTURE_VMM] = {"vmm", "VMM memory",
                     "gpushim does not pool it. Keep what cuMemCreate gives, and map it again"},
    [CAPTURE_ARRAY] = {"array", "CUDA arrays",
                       "gpushim does not pool them. Reuse them, or bind the texture to memory from "
                       "cudaMallocPitch"},
    [CAPTURE_COST_REFILLS] = {"refills", "refilling cudaMallocAsync's pool",
                              "Its release threshold is 0, so each sync empties it. Raise "
                              "cudaMemPoolAttrReleaseThreshold, or run with --fast"},
    [CAPTURE_COST_CLEARING] = {"clearing", "waiting for gpushim to clear large blocks",
                               "If the program does not need new memory to be zero, "
                               "GPUSHIM_FILL=none or --fast saves that"},
};

const char *words_cost_name(enum capture_cost cost)
{
    return costs[cost].name;
}

static bool is_large(const struct totals *totals, enum capture_cost cost)
{
    struct capture_time time = totals->times.costs[cost];
    return time.calls >= LEAST_CALLS && time.ns >= LEAST_NS && totals->duration_ns &&
           time.ns >= totals->duration_ns / 100 * LEAST_PERCENT;
}

static bool is_pool_off(const struct model *model)
{
    for (size_t i = 0; i < model->processes.count; i++) {
        if (*model->processes.items[i].pool_reason)
            return true;
    }
    return false;
}

const char *words_advice(struct typesetter *ts, enum capture_cost cost)
{
    const struct totals *totals = &ts->model->totals;
    if (!is_large(totals, cost) ||
        ((int)cost == CAPTURE_ASYNC && is_large(totals, CAPTURE_COST_REFILLS)))
        return NULL;
    uint64_t ns = totals->times.costs[cost].ns;
    bool lacks_pool = (int)cost <= CAPTURE_PINNED && is_pool_off(ts->model);
    return TEXT(ts, "%s (%s) went to %s. %s", typeset_duration(ts, ns),
                typeset_percent(ts, ns, totals->duration_ns), costs[cost].what,
                lacks_pool ? "The pool was off" : costs[cost].advice);
}

static const char *one_way(struct typesetter *ts, const struct capture_staged *staged,
                           const char *copy)
{
    if (!staged->time.calls || !staged->time.ns)
        return NULL;
    return TEXT(ts, "%s in %s at %.1f GB/s", typeset_size(ts, staged->bytes),
                typeset_count(ts, staged->time.calls, copy),
                (double)staged->bytes / (double)staged->time.ns);
}

const char *words_staged(struct typesetter *ts)
{
    const struct times *times = &ts->model->totals.times;
    const char *up = one_way(ts, &times->uploads, "upload");
    const char *down = one_way(ts, &times->downloads, "download");
    if (!up && !down)
        return NULL;
    return TEXT(ts, "staged %s%s%s", up ? up : "", up && down ? ", and " : "", down ? down : "");
}
