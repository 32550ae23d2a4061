#include "model/ranks.h"

#include <inttypes.h>

/* Ranks never split the work quite evenly. */
static const double NOTABLE_RATIO = 1.25;

const char *const measure_names[RANK_MEASURES] = {
    [RANK_UNFINISHED] = "unfinished",         [RANK_LEAKED] = "leaked_bytes",
    [RANK_LEAKED_OBJECTS] = "leaked_objects", [RANK_PEAK] = "peak_live_bytes",
    [RANK_ALLOCATIONS] = "allocations",
};

static uint64_t measure_of(const struct process *process, enum rank_measure measure)
{
    uint64_t values[] = {
        [RANK_UNFINISHED] = !process->exited,
        [RANK_LEAKED] = process->leaked.bytes,
        [RANK_LEAKED_OBJECTS] = process->leaked_objects,
        [RANK_PEAK] = process->peak_live_bytes,
        [RANK_ALLOCATIONS] = process->allocated.blocks,
    };
    return values[measure];
}

/* The lower of two middle values, so that of two ranks the larger stands out. */
static uint64_t median_of(const struct model *model, enum rank_measure measure)
{
    VECTOR(uint64_t) values = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].rank >= 0)
            PUSH(values, measure_of(&model->processes.items[i], measure));
    }
    SORT(values, compare_leading_key);
    uint64_t median = values.items ? values.items[(values.count - 1) / 2] : 0;
    free(values.items);
    return median;
}

/* A peak or an allocation count stands out when it is low too. A leak stands out only when it is
 * high.
 */
static double ratio_to(uint64_t median, uint64_t value, enum rank_measure measure)
{
    double ratio = ((double)value + 1) / ((double)median + 1);
    return ratio < 1 && measure >= RANK_PEAK ? 1 / ratio : ratio;
}

void ranks_find_outlier(struct model *model)
{
    for (enum rank_measure measure = 0; !model->outlier.process && measure < RANK_MEASURES;
         measure++) {
        uint64_t median = median_of(model, measure);
        double furthest = NOTABLE_RATIO;
        for (size_t i = 0; i < model->processes.count; i++) {
            const struct process *process = &model->processes.items[i];
            uint64_t value = measure_of(process, measure);
            if (process->rank < 0 || ratio_to(median, value, measure) <= furthest)
                continue;
            furthest = ratio_to(median, value, measure);
            model->outlier = (struct outlier){process, measure, value, median};
        }
    }
}

char *ranks_missing(const struct model *model)
{
    VECTOR(uint64_t) ranks = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        if (model->processes.items[i].rank >= 0)
            PUSH(ranks, model->processes.items[i].rank);
    }
    SORT(ranks, compare_leading_key);
    uint64_t next = 0, first = 0, missing = 0, present = 0;
    for (size_t i = 0; i < ranks.count; next = ranks.items[i++] + 1) {
        if (ranks.items[i] < next)
            continue;
        first = missing ? first : next;
        missing += ranks.items[i] - next;
        present++;
    }
    free(ranks.items);
    /* One rank alone is a report on that rank, not on the job. */
    if (!missing || present < 2)
        return NULL;
    static const char why[] = "it used no CUDA, or did not share the directory or the environment";
    return missing == 1 ? compose("rank %" PRIu64 " left no capture: %s", first, why)
                        : compose("rank %" PRIu64 " left no capture, nor did %" PRIu64 " more: %s",
                                  first, missing - 1, why);
}
