/* The text report's row for each process of a merged run. */
#include "format/text/sections.h"

#include "base/printable.h"

#include <inttypes.h>

enum {
    USUAL_RANKS = 16,
    USUAL_PROCESSES = 6,
    COLUMN = 10,
    TABLE_WIDTH = 6 + 13 + 3 * COLUMN + 2,
};

struct row {
    const struct process *process;
    bool stands_out;
};

static int by_rank(const void *left, const void *right)
{
    const struct process *a = ((const struct row *)left)->process;
    const struct process *b = ((const struct row *)right)->process;
    return a->rank != b->rank ? COMPARE((unsigned)a->rank, (unsigned)b->rank) : COMPARE(a, b);
}

/* Where not all fit, those that somebody may have to look at. */
static int by_interest(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = COMPARE(b->stands_out, a->stands_out);
    if (!order)
        order = COMPARE(b->process->leaked.bytes, a->process->leaked.bytes);
    if (!order)
        order = COMPARE(a->process->exited, b->process->exited);
    if (!order)
        order = COMPARE(b->process->peak_live_bytes, a->process->peak_live_bytes);
    return order ? order : by_rank(a, b);
}

static void print_row(struct page *page, const struct row *row, bool ranked)
{
    const struct process *process = row->process;
    const char *rank = process->rank >= 0 ? TEXT(page, "%d", process->rank) : ranked ? "-" : "";
    const char *who = process->rank >= 0 ? process->host : process->command;
    const char *suffix = TEXT(page, " (pid %" PRIu32 "%s)", process->pid,
                              process->exited && !process->gaps ? "" : ", incomplete");
    size_t width = PAGE_WIDTH - TABLE_WIDTH - strlen(suffix);
    fprintf(page->out, "%s%*s%13s%*s%*s%*s  %s%s%s\n", row->stands_out ? page->yellow : "",
            ranked ? 6 : 0, rank, page_number(page, process->allocated.blocks), COLUMN,
            page_size(page, process->allocated.bytes), COLUMN,
            page_size(page, process->peak_live_bytes), COLUMN,
            process->leaked.blocks ? page_size(page, process->leaked.bytes) : "-",
            page_fit(page, who, width, width / 4), suffix, row->stands_out ? page->plain : "");
}

static const char *why_it_stands_out(struct page *page, const struct outlier *outlier)
{
    switch (outlier->measure) {
    case RANK_UNFINISHED:
        return "it did not reach its exit";
    case RANK_LEAKED:
        return TEXT(page, "it leaked %s, and the median is %s", page_size(page, outlier->value),
                    page_size(page, outlier->median));
    case RANK_PEAK:
        return TEXT(page, "its peak is %s, and the median is %s", page_size(page, outlier->value),
                    page_size(page, outlier->median));
    default:
        return TEXT(page, "it made %s, and the median is %s",
                    page_count(page, outlier->value, "allocation"),
                    page_number(page, outlier->median));
    }
}

void section_processes(struct page *page)
{
    const struct model *model = page->model;
    const struct outlier *outlier = &model->outlier;
    size_t count = model->processes.count, ranks = 0;
    if (count < 2)
        return;
    struct row *rows = allocate(count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        const struct process *process = &model->processes.items[i];
        rows[i] = (struct row){process, process == outlier->process};
        ranks += process->rank >= 0;
    }
    size_t shown = page_limit(page, count, ranks ? USUAL_RANKS : USUAL_PROCESSES);
    sort(rows, count, sizeof *rows, by_interest);
    if (ranks)
        sort(rows, shown, sizeof *rows, by_rank);

    page_heading(page, page->bold,
                 TEXT(page, "%s%13s%*s%*s%*s  %s", ranks ? "  Rank" : "", "Allocations", COLUMN,
                      "Bytes", COLUMN, "Peak", COLUMN, "Leaked", ranks ? "Host" : "Processes"));
    for (size_t i = 0; i < shown; i++)
        print_row(page, &rows[i], ranks);
    if (shown < count)
        page_omit(page, page_count(page, count - shown, ranks ? "more rank" : "more process"));
    if (outlier->process)
        fprintf(page->out, "  %sRank %d stands out%s: %s\n", page->yellow, outlier->process->rank,
                page->plain, why_it_stands_out(page, outlier));
    else if (ranks > 1)
        fputs("  No rank stands out\n", page->out);
    free(rows);
}
