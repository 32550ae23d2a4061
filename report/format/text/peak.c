/* The text report's account of the peak: when it came, and who held it. */
#include "format/text/sections.h"

#include <math.h>

enum {
    USUAL_HOLDERS = 3,
    USUAL_GROUPS = 20,
    STRIP_WIDTH = 40,
    LEVELS = 8,
    HOLDER_COLUMNS = 23,
    GROUP_COLUMNS = 56,
};

#define HOLDER_ROW "%13s%8s  %s"
#define GROUP_ROW "%13s%8s%13s%10s%10s  %s"

/* Each column shows the most of its time, so no peak is lost. Only nothing gets the lowest mark. */
static void print_strip(struct page *page, const struct timeline *timeline, uint64_t peak)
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
        if (page->view->colour)
            fputs(blocks[level], page->out);
        else
            fputc(marks[level], page->out);
    }
}

void section_timeline(struct page *page)
{
    const struct process *process = &page->model->processes.items[page->model->peak_process];
    const struct timeline *timeline = &process->timeline;
    size_t peak = timeline_peak(timeline);
    if (!timeline->count || !timeline->points[peak].live_bytes)
        return;
    fputs("  Timeline     ", page->out);
    print_strip(page, timeline, timeline->points[peak].live_bytes);
    fprintf(page->out, "  over %s, with the peak at %s\n",
            page_duration(page, process->duration_ns),
            page_duration(page, peak * timeline->step_ns));
}

/* Says whose peak it is, where that could be in doubt. */
static const char *owner_of_peak(struct page *page)
{
    const struct process *process = &page->model->processes.items[page->model->peak_process];
    if (page->model->processes.count == 1)
        return "";
    return TEXT(page, " (peak of %s)", label_process(page, process));
}

static void omit_rest(struct page *page, const group_list *list, size_t shown, size_t count)
{
    uint64_t rest = 0;
    for (size_t i = shown; i < count; i++)
        count_add(&rest, list->items[i].bytes_at_peak);
    if (shown < count)
        page_omit(page, TEXT(page, "%s more, with %s at the peak", page_number(page, count - shown),
                             page_size(page, rest)));
}

void section_peak(struct page *page)
{
    group_list list = groups_gather(page->model, &grouping_site);
    size_t count = 0;
    while (count < list.count && list.items[count].bytes_at_peak)
        count++;
    /* A program's only site needs no table to be told that it held the peak. */
    if (count && list.count > 1) {
        /* One more row takes no more room than saying that it was left out. */
        size_t rows = page_limit(page, count, USUAL_HOLDERS + (count == USUAL_HOLDERS + 1));
        const char **labels =
            label_groups(page, &grouping_site, &list, rows, PAGE_WIDTH - HOLDER_COLUMNS);
        page_heading(
            page, page->bold,
            TEXT(page, HOLDER_ROW "%s", "At the peak", "Share", "Held by", owner_of_peak(page)));
        for (size_t i = 0; i < rows; i++) {
            uint64_t bytes = list.items[i].bytes_at_peak;
            fprintf(page->out, HOLDER_ROW "\n", page_size(page, bytes),
                    page_percent(page, bytes, page->model->totals.peak_live_bytes), labels[i]);
        }
        omit_rest(page, &list, rows, count);
        free(labels);
    }
    groups_free(&list);
}

void section_groups(struct page *page)
{
    const struct grouping *by = page->view->by;
    group_list list = groups_gather(page->model, by);
    size_t rows = page_limit(page, list.count, USUAL_GROUPS);
    const char **labels = label_groups(page, by, &list, rows, PAGE_WIDTH - GROUP_COLUMNS);
    if (rows)
        page_heading(page, page->bold,
                     TEXT(page, GROUP_ROW "%s", "At the peak", "Share", "Allocations", "Bytes",
                          "Leaked", by->heading, owner_of_peak(page)));
    for (size_t i = 0; i < rows; i++) {
        const struct group *group = &list.items[i];
        struct amount leaked = amount_less(group->leaked, group->unproven);
        fprintf(page->out, GROUP_ROW "\n", page_size(page, group->bytes_at_peak),
                page_percent(page, group->bytes_at_peak, page->model->totals.peak_live_bytes),
                page_number(page, group->allocated.blocks), page_size(page, group->allocated.bytes),
                leaked.blocks ? page_size(page, leaked.bytes) : "-", labels[i]);
    }
    omit_rest(page, &list, rows, list.count);
    free(labels);
    groups_free(&list);
}
