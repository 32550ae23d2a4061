#include "format/text/peak.h"

#include "wording/labels.h"

#include <math.h>

enum {
    USUAL_HOLDERS = 3,
    USUAL_GROUPS = 20,
    STRIP_WIDTH = 40,
    LEVELS = 8,
    HOLDER_COLUMNS = 23,
    GROUP_COLUMNS = 56,
};

#define HOLDER_ROW "%13s%8s  "
#define GROUP_ROW "%13s%8s%13s%10s%10s  "

/* Each column shows the maximum of its interval, so no peak is lost. The lowest mark means 0 bytes.
 */
static void print_strip(struct typesetter *ts, const struct timeline *timeline, uint64_t peak)
{
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char marks[] = "_.:-=+*#";
    for (size_t column = 0; column < STRIP_WIDTH; column++) {
        size_t i = column * timeline->count / STRIP_WIDTH;
        uint64_t most = 0;
        do {
            if (timeline->points[i].live_bytes > most)
                most = timeline->points[i].live_bytes;
        } while (++i < (column + 1) * timeline->count / STRIP_WIDTH);
        size_t level = (size_t)ceil((double)most / (double)peak * (LEVELS - 1));
        if (ts->view->colour)
            fputs(blocks[level], ts->out);
        else
            fputc(marks[level], ts->out);
    }
}

void section_timeline(struct typesetter *ts)
{
    const struct process *process = &ts->model->processes.items[ts->model->peak_process];
    const struct timeline *timeline = &process->timeline;
    size_t peak = timeline_peak(timeline);
    if (!timeline->count || !timeline->points[peak].live_bytes)
        return;
    fputs("  Timeline     ", ts->out);
    print_strip(ts, timeline, timeline->points[peak].live_bytes);
    fprintf(ts->out, "  over %s, with the peak at %s\n", typeset_duration(ts, process->duration_ns),
            typeset_duration(ts, peak * timeline->step_ns));
}

/* Says whose peak it is, where that could be in doubt. */
static const char *whose_peak(struct typesetter *ts)
{
    const struct process *process = &ts->model->processes.items[ts->model->peak_process];
    if (ts->model->processes.count == 1)
        return "";
    return TEXT(ts, " (peak of %s)", label_process(ts, process));
}

static void omit_rest(struct typesetter *ts, const group_list *list, size_t shown, size_t count)
{
    uint64_t rest = 0;
    for (size_t i = shown; i < count; i++)
        count_add(&rest, list->items[i].bytes_at_peak);
    if (shown < count)
        typeset_omit(ts, TEXT(ts, "%s more, with %s at the peak", typeset_number(ts, count - shown),
                              typeset_size(ts, rest)));
}

static void print_holders(struct typesetter *ts, const struct grouping *by, const group_list *list,
                          uint64_t peak, const char *heading)
{
    size_t count = 0;
    while (count < list->count && list->items[count].bytes_at_peak)
        count++;
    if (!count)
        return;
    /* One more row takes no more room than saying that it was left out. */
    size_t rows = typeset_limit(ts, count, USUAL_HOLDERS + (count == USUAL_HOLDERS + 1));
    const char **labels = label_groups(ts, by, list, rows, typeset_room(ts, HOLDER_COLUMNS));
    typeset_heading(ts, ts->bold,
                    TEXT(ts, HOLDER_ROW "%s%s", "At the peak", "Share", heading, whose_peak(ts)));
    for (size_t i = 0; i < rows; i++) {
        uint64_t bytes = list->items[i].bytes_at_peak;
        typeset_row(ts,
                    TEXT(ts, HOLDER_ROW, typeset_size(ts, bytes), typeset_percent(ts, bytes, peak)),
                    labels[i]);
    }
    omit_rest(ts, list, rows, count);
    free(labels);
}

static bool is_of_blocks(const struct group *group)
{
    return kind_is_block(group->sites.items[0]->kind);
}

static bool is_pooled(const struct group *group)
{
    return kind_is_pooled(group->sites.items[0]->kind);
}

/* Pooled blocks have a peak of their own, and so a table of their own. */
void section_peak(struct typesetter *ts)
{
    const struct model *model = ts->model;
    const struct grouping *by = ts->view->all ? &grouping_site : &grouping_look;
    group_list list = groups_gather(model, by);
    groups_keep(&list, is_of_blocks);
    if (list.count > 1) /* with only one site, the table would say nothing new */
        print_holders(ts, by, &list, model->totals.peak_live_bytes, "Held by");
    groups_free(&list);

    uint64_t peak = model->processes.items[model->peak_process].peak_pooled_bytes;
    if (!peak)
        return;
    list = groups_gather(model, by);
    groups_keep(&list, is_pooled);
    print_holders(ts, by, &list, peak,
                  TEXT(ts, "Held inside pools, %s in all, by", typeset_size(ts, peak)));
    groups_free(&list);
}

static bool allocates_or_leaks(const struct group *group)
{
    return group->allocated.blocks || group->leaked_objects > group->unproven_objects;
}

void section_groups(struct typesetter *ts)
{
    const struct grouping *by = ts->view->by;
    group_list list = groups_gather(ts->model, by);
    groups_keep(&list, allocates_or_leaks);
    size_t rows = typeset_limit(ts, list.count, USUAL_GROUPS);
    const char **labels = label_groups(ts, by, &list, rows, typeset_room(ts, GROUP_COLUMNS));
    if (rows)
        typeset_heading(ts, ts->bold,
                        TEXT(ts, GROUP_ROW "%s%s", "At the peak", "Share", "Allocations", "Bytes",
                             "Leaked", by->heading, whose_peak(ts)));
    for (size_t i = 0; i < rows; i++) {
        const struct group *group = &list.items[i];
        struct amount leaked = amount_less(group->leaked, group->unproven);
        uint64_t objects = group->leaked_objects - group->unproven_objects;
        typeset_row(
            ts,
            TEXT(ts, GROUP_ROW, typeset_size(ts, group->bytes_at_peak),
                 typeset_percent(ts, group->bytes_at_peak, ts->model->totals.peak_live_bytes),
                 typeset_number(ts, group->allocated.blocks),
                 typeset_size(ts, group->allocated.bytes),
                 leaked.blocks ? typeset_size(ts, leaked.bytes) : "-"),
            objects ? TEXT(ts, "%s (leaked %s)", labels[i], typeset_count(ts, objects, "object"))
                    : labels[i]);
    }
    omit_rest(ts, &list, rows, list.count);
    free(labels);
    groups_free(&list);
}
