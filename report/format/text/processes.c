#include "format/text/processes.h"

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

/* Decides which rows are shown where not all fit. */
static int by_interest(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = COMPARE(b->stands_out, a->stands_out);
    if (!order)
        order = COMPARE(b->process->leaked.bytes, a->process->leaked.bytes);
    if (!order)
        order = COMPARE(b->process->leaked_objects, a->process->leaked_objects);
    if (!order)
        order = COMPARE(a->process->exited, b->process->exited);
    if (!order)
        order = COMPARE(b->process->peak_live_bytes, a->process->peak_live_bytes);
    return order ? order : by_rank(a, b);
}

static void print_row(struct typesetter *ts, const struct row *row, bool ranked)
{
    const struct process *process = row->process;
    const char *rank = process->rank >= 0 ? TEXT(ts, "%d", process->rank) : ranked ? "-" : "";
    const char *who = process->rank >= 0 ? process->host : process->command;
    const char *objects =
        process->leaked_objects
            ? TEXT(ts, "; leaked %s", typeset_count(ts, process->leaked_objects, "object"))
            : "";
    const char *suffix = TEXT(ts, " (pid %" PRIu32 "%s%s)", process->pid,
                              process->exited && !process->gaps ? "" : ", incomplete", objects);
    size_t width = typeset_room(ts, TABLE_WIDTH + strlen(suffix));
    fprintf(ts->out, "%s%*s%13s%*s%*s%*s  %s%s%s\n", row->stands_out ? ts->yellow : "",
            ranked ? 6 : 0, rank, typeset_number(ts, process->allocated.blocks), COLUMN,
            typeset_size(ts, process->allocated.bytes), COLUMN,
            typeset_size(ts, process->peak_live_bytes), COLUMN,
            process->leaked.blocks ? typeset_size(ts, process->leaked.bytes) : "-",
            typeset_fit(ts, who, width, width / 4), suffix, row->stands_out ? ts->plain : "");
}

static const char *why_it_stands_out(struct typesetter *ts, const struct outlier *outlier)
{
    switch (outlier->measure) {
    case RANK_UNFINISHED:
        return "it did not reach its exit";
    case RANK_LEAKED:
        return TEXT(ts, "it leaked %s, and the median is %s", typeset_size(ts, outlier->value),
                    typeset_size(ts, outlier->median));
    case RANK_LEAKED_OBJECTS:
        return TEXT(ts, "it leaked %s, and the median is %s",
                    typeset_count(ts, outlier->value, "object"),
                    typeset_number(ts, outlier->median));
    case RANK_PEAK:
        return TEXT(ts, "its peak is %s, and the median is %s", typeset_size(ts, outlier->value),
                    typeset_size(ts, outlier->median));
    default:
        return TEXT(ts, "it made %s, and the median is %s",
                    typeset_count(ts, outlier->value, "allocation"),
                    typeset_number(ts, outlier->median));
    }
}

void section_processes(struct typesetter *ts)
{
    const struct model *model = ts->model;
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
    size_t shown = typeset_limit(ts, count, ranks ? USUAL_RANKS : USUAL_PROCESSES);
    sort(rows, count, sizeof *rows, by_interest);
    if (ranks)
        sort(rows, shown, sizeof *rows, by_rank);

    typeset_heading(ts, ts->bold,
                    TEXT(ts, "%s%13s%*s%*s%*s  %s", ranks ? "  Rank" : "", "Allocations", COLUMN,
                         "Bytes", COLUMN, "Peak", COLUMN, "Leaked", ranks ? "Host" : "Processes"));
    for (size_t i = 0; i < shown; i++)
        print_row(ts, &rows[i], ranks);
    if (shown < count)
        typeset_omit(ts, typeset_count(ts, count - shown, ranks ? "more rank" : "more process"));
    if (outlier->process)
        fprintf(ts->out, "  %sRank %d stands out%s: %s\n", ts->yellow, outlier->process->rank,
                ts->plain, why_it_stands_out(ts, outlier));
    else if (ranks > 1)
        fputs("  No rank stands out\n", ts->out);
    free(rows);
}
