#include "model/timings.h"

#include "base/emit.h"
#include "base/printable.h"
#include "format/text/sections.h"
#include "symbols/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_GPU_ROWS = 8,
    USUAL_HOST_ROWS = 6,
    SHARE_WIDTH = 8,
    CALLS_WIDTH = 11,
    TIME_WIDTH = 9,
    NAME_WIDTH = PAGE_WIDTH - SHARE_WIDTH - CALLS_WIDTH - 4 * TIME_WIDTH - 2,
};

static const char *const timing_kinds[] = {
    [CAPTURE_GPU_KERNEL] = "kernel",
    [CAPTURE_GPU_COPY] = "copy",
    [CAPTURE_HOST_CALL] = "call",
};

/* Takes over `problem`. Ranks mostly have the same one. */
static void add_problem(struct timings *timings, char *problem)
{
    if (strings_have(&timings->problems, problem))
        free(problem);
    else
        PUSH(timings->problems, problem);
}

void timings_add(struct timings *timings, const struct capture_timing *const *records, size_t count,
                 const struct capture_timing_status *status, bool exited)
{
    timings->wanted |= status || count;
    for (size_t i = 0; i < count; i++) {
        const struct capture_timing *record = records[i];
        if (record->of >= LENGTH(timing_kinds) || !record->calls)
            continue;
        struct timing_table *table =
            record->of == CAPTURE_HOST_CALL ? &timings->host : &timings->gpu;
        PUSH(table->rows, (struct timing){record->of, copy(record->name), NULL, record->calls,
                                          record->total_ns, record->least_ns, record->most_ns});
        count_add(&table->total_ns, record->total_ns);
    }
    if (!status)
        return;
    count_add(&timings->dropped, status->dropped);
    if (*status->problem)
        add_problem(timings,
                    printable_take(compose("%.*s", (int)sizeof status->problem, status->problem)));
    else if (!exited)
        add_problem(timings, copy("a process has not exited normally, so its latest GPU work may "
                                  "not be counted"));
}

static int by_name(const void *left, const void *right)
{
    const struct timing *a = left, *b = right;
    return a->of != b->of ? COMPARE(a->of, b->of) : strcmp(a->symbol, b->symbol);
}

static int longest_first(const void *left, const void *right)
{
    const struct timing *a = left, *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns) : by_name(a, b);
}

static void absorb(struct timing *row, struct timing *twin)
{
    count_add(&row->calls, twin->calls);
    count_add(&row->total_ns, twin->total_ns);
    if (twin->least_ns < row->least_ns)
        row->least_ns = twin->least_ns;
    if (twin->most_ns > row->most_ns)
        row->most_ns = twin->most_ns;
    free(twin->symbol);
}

static void finish_table(struct timing_table *table)
{
    SORT(table->rows, by_name);
    struct timing *rows = table->rows.items;
    size_t kept = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        if (kept && !by_name(&rows[kept - 1], &rows[i]))
            absorb(&rows[kept - 1], &rows[i]);
        else
            rows[kept++] = rows[i];
    }
    table->rows.count = kept;
    for (size_t i = 0; i < kept; i++)
        rows[i].name = rows[i].of == CAPTURE_GPU_KERNEL ? name_demangle(rows[i].symbol)
                                                        : printable(rows[i].symbol);
    SORT(table->rows, longest_first);
}

void timings_finish(struct timings *timings)
{
    finish_table(&timings->gpu);
    finish_table(&timings->host);
}

static void free_table(struct timing_table *table)
{
    for (size_t i = 0; i < table->rows.count; i++) {
        free(table->rows.items[i].symbol);
        free(table->rows.items[i].name);
    }
    free(table->rows.items);
}

void timings_free(struct timings *timings)
{
    free_table(&timings->gpu);
    free_table(&timings->host);
    strings_free(&timings->problems);
}

static void print_table(struct page *page, const struct timing_table *table, size_t usual,
                        const char *title)
{
    size_t count = table->rows.count, rows = page_limit(page, count, usual);
    if (!count)
        return;
    const char **names = allocate(rows, sizeof *names);
    const char **short_names = allocate(rows, sizeof *short_names);
    for (size_t i = 0; i < rows; i++) {
        names[i] = short_names[i] = table->rows.items[i].name;
        if (table->rows.items[i].of == CAPTURE_GPU_KERNEL)
            short_names[i] = page_keep(page, name_shorten(names[i]));
    }

    page_heading(page, page->bold,
                 TEXT(page, "%*s%*s%*s%*s%*s%*s  %s", SHARE_WIDTH, "Share", TIME_WIDTH, "Total",
                      CALLS_WIDTH, "Calls", TIME_WIDTH, "Mean", TIME_WIDTH, "Min", TIME_WIDTH,
                      "Max", title));
    for (size_t i = 0; i < rows; i++) {
        const struct timing *row = &table->rows.items[i];
        fprintf(page->out, "%*s %*s %*s %*s %*s %*s  %s\n", SHARE_WIDTH,
                page_percent(page, row->total_ns, table->total_ns), TIME_WIDTH - 1,
                page_duration(page, row->total_ns), CALLS_WIDTH - 1, page_number(page, row->calls),
                TIME_WIDTH - 1, page_duration(page, row->total_ns / row->calls), TIME_WIDTH - 1,
                page_duration(page, row->least_ns), TIME_WIDTH - 1,
                page_duration(page, row->most_ns),
                label_among(page, names, short_names, rows, i, NAME_WIDTH));
    }
    uint64_t rest = 0;
    for (size_t i = rows; i < count; i++)
        count_add(&rest, table->rows.items[i].total_ns);
    if (rows < count)
        page_omit(page, TEXT(page, "%s more, with %s in all", page_number(page, count - rows),
                             page_duration(page, rest)));
    free(names);
    free(short_names);
}

void timings_section(struct page *page, const struct timings *timings)
{
    if (!timings->wanted)
        return;
    print_table(page, &timings->gpu, USUAL_GPU_ROWS, "Kernels and copies, by GPU time");
    print_table(page, &timings->host, USUAL_HOST_ROWS, "Driver calls, by host time");

    bool any = timings->gpu.rows.count || timings->host.rows.count;
    if (!timings->gpu.rows.count || timings->problems.count || timings->dropped)
        fputc('\n', page->out);
    for (size_t i = 0; i < timings->problems.count; i++)
        page_field(page, page->yellow, "Kernel time",
                   TEXT(page, "%s, because %s", any ? "these times are partial" : "no kernel times",
                        timings->problems.items[i]));
    if (timings->dropped)
        page_field(page, page->yellow, "Kernel time",
                   TEXT(page,
                        "these times are partial: %s went untimed, being unfinished at exit "
                        "or dropped by CUPTI",
                        page_count(page, timings->dropped, "GPU operation")));
    else if (!timings->gpu.rows.count && !timings->problems.count)
        page_field(page, "", "Kernel time", "no kernel or copy ran");
}

static json_t *table_json(const struct timing_table *table)
{
    json_t *array = json_array();
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct timing *row = &table->rows.items[i];
        json_t *object = json_object();
        put_text(object, "kind", timing_kinds[row->of]);
        put_text(object, "name", row->name);
        put(object, "share",
            json_real(row->total_ns ? (double)row->total_ns / (double)table->total_ns : 0));
        put_number(object, "total_ns", row->total_ns);
        put_number(object, "calls", row->calls);
        put_number(object, "mean_ns", row->total_ns / row->calls);
        put_number(object, "min_ns", row->least_ns);
        put_number(object, "max_ns", row->most_ns);
        append(array, object);
    }
    return array;
}

json_t *timings_json(const struct timings *timings)
{
    if (!timings->wanted)
        return json_null();
    json_t *object = json_object();
    put(object, "complete", json_boolean(!timings->problems.count && !timings->dropped));
    put_strings(object, "problems", &timings->problems);
    put_number(object, "dropped", timings->dropped);
    put(object, "gpu", table_json(&timings->gpu));
    put(object, "host", table_json(&timings->host));
    return object;
}
