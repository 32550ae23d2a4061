#include "model/timings.h"

#include "base/amount.h"
#include "base/printable.h"
#include "symbols/names.h"

#include <stdlib.h>
#include <string.h>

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
        if (!record->calls)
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
        add_problem(timings,
                    copy("a process has not run its exit handlers, so its latest GPU work may "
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
