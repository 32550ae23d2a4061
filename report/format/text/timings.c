#include "format/text/timings.h"

#include "wording/labels.h"

enum {
    USUAL_GPU_ROWS = 8,
    USUAL_HOST_ROWS = 6,
    SHARE_WIDTH = 8,
    CALLS_WIDTH = 11,
    TIME_WIDTH = 9,
};

static void print_table(struct typesetter *ts, const struct timing_table *table, size_t usual,
                        const char *title)
{
    size_t count = table->rows.count, rows = typeset_limit(ts, count, usual);
    if (!count)
        return;
    const char **names = allocate(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = table->rows.items[i].name;
    label_functions(ts, names, count, rows);

    typeset_heading(ts, ts->bold,
                    TEXT(ts, "%*s%*s%*s%*s%*s%*s  %s", SHARE_WIDTH, "Share", TIME_WIDTH, "Total",
                         CALLS_WIDTH, "Calls", TIME_WIDTH, "Mean", TIME_WIDTH, "Min", TIME_WIDTH,
                         "Max", title));
    for (size_t i = 0; i < rows; i++) {
        const struct timing *row = &table->rows.items[i];
        typeset_row(ts,
                    TEXT(ts, "%*s %*s %*s %*s %*s %*s  ", SHARE_WIDTH,
                         typeset_percent(ts, row->total_ns, table->total_ns), TIME_WIDTH - 1,
                         typeset_duration(ts, row->total_ns), CALLS_WIDTH - 1,
                         typeset_number(ts, row->calls), TIME_WIDTH - 1,
                         typeset_duration(ts, row->total_ns / row->calls), TIME_WIDTH - 1,
                         typeset_duration(ts, row->least_ns), TIME_WIDTH - 1,
                         typeset_duration(ts, row->most_ns)),
                    names[i]);
    }
    uint64_t rest = 0;
    for (size_t i = rows; i < count; i++)
        count_add(&rest, table->rows.items[i].total_ns);
    if (rows < count)
        typeset_omit(ts, TEXT(ts, "%s more, with %s in all", typeset_number(ts, count - rows),
                              typeset_duration(ts, rest)));
    free(names);
}

void section_timings(struct typesetter *ts)
{
    const struct timings *timings = &ts->model->timings;
    if (!timings->wanted)
        return;
    print_table(ts, &timings->gpu, USUAL_GPU_ROWS, "Kernels and copies, by GPU time");
    print_table(ts, &timings->host, USUAL_HOST_ROWS, "Driver calls, by host time");

    bool any = timings->gpu.rows.count || timings->host.rows.count;
    if (!timings->gpu.rows.count || timings->problems.count || timings->dropped)
        fputc('\n', ts->out);
    for (size_t i = 0; i < timings->problems.count; i++)
        typeset_field(ts, ts->yellow, "Kernel time",
                      TEXT(ts, "%s, because %s",
                           any ? "these times are partial" : "no kernel times",
                           timings->problems.items[i]));
    if (timings->dropped)
        typeset_field(ts, ts->yellow, "Kernel time",
                      TEXT(ts,
                           "these times are partial: %s went untimed, being unfinished at exit "
                           "or dropped by CUPTI",
                           typeset_count(ts, timings->dropped, "GPU operation")));
    else if (!timings->gpu.rows.count && !timings->problems.count)
        typeset_field(ts, "", "Kernel time", "no kernel or copy ran");
}
