#include "format/text/rankings.h"

#include "model/churn.h"
#include "wording/amounts.h"
#include "wording/labels.h"

enum {
    USUAL_SITES = 6,
    USUAL_KERNELS = 5,
    USUAL_CHURN = 2,
    SITE_COLUMNS = 53,
    CHURN_LABEL = 40,
};

#define SITE_ROW "%13s%10s%10s%9s%9s  "
#define KERNEL_ROW "%13s  "

enum measure {
    BY_COUNT,
    BY_BYTES,
    BY_PEAK,
    MEASURES,
};

/* The sum of the sites that look the same. */
struct row {
    struct site site;      /* with a lower bound for its peak */
    uint64_t summed_peaks; /* the upper bound: the sites may have peaked at different times */
    bool picked;
};
typedef VECTOR(struct row) row_list;

static struct row row_of(const struct group *group)
{
    struct row row = {.site = *group->sites.items[0]};
    struct site *sum = &row.site;
    row.summed_peaks = sum->peak_live_bytes;
    for (size_t i = 1; i < group->sites.count; i++) {
        const struct site *site = group->sites.items[i];
        amount_add(&sum->allocated, site->allocated);
        amount_add(&sum->leaked, site->leaked);
        amount_add(&sum->suppressed, site->suppressed);
        count_add(&sum->lifetimes, site->lifetimes);
        count_add(&sum->lifetime_logs, site->lifetime_logs);
        count_add(&sum->peak_live_blocks, site->peak_live_blocks);
        count_add(&row.summed_peaks, site->peak_live_bytes);
        keep_largest(&sum->peak_live_bytes, site->peak_live_bytes);
        sum->churns |= site->churns;
    }
    if (group->sites.count > 1)
        keep_largest(&sum->peak_live_bytes, group->bytes_at_peak);
    site_set_typical(sum);
    return row;
}

static int by_measure(const void *left, const void *right, void *measure)
{
    const struct site *a = &((const struct row *)left)->site,
                      *b = &((const struct row *)right)->site;
    int orders[] = {
        [BY_COUNT] = COMPARE(b->allocated.blocks, a->allocated.blocks),
        [BY_BYTES] = COMPARE(b->allocated.bytes, a->allocated.bytes),
        [BY_PEAK] = COMPARE(b->peak_live_bytes, a->peak_live_bytes),
    };
    int order = orders[*(enum measure *)measure];
    if (!order)
        order = a->allocated.bytes || b->allocated.bytes ? orders[BY_BYTES] : orders[BY_COUNT];
    return order ? order : strcmp(a->id, b->id);
}

static void rank(row_list *rows, enum measure measure)
{
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof *rows->items, by_measure, &measure);
}

static row_list gather(struct typesetter *ts)
{
    group_list groups = groups_gather(ts->model, ts->view->all ? &grouping_site : &grouping_look);
    row_list rows = {0};
    for (size_t i = 0; i < groups.count; i++) {
        enum capture_kind kind = groups.items[i].sites.items[0]->kind;
        if (kind_is_memory(kind))
            PUSH(rows, row_of(&groups.items[i]));
    }
    groups_free(&groups);
    return rows;
}

/* The three rankings mostly agree, so one table serves: each picks a third of its rows. */
static void pick(row_list *rows, size_t wanted)
{
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        rank(rows, measure);
        size_t share = (wanted + MEASURES - 1 - measure) / MEASURES;
        for (size_t i = 0; share; i++) {
            share -= !rows->items[i].picked;
            rows->items[i].picked = true;
        }
    }
}

static const char *peak_of(struct typesetter *ts, const struct row *row)
{
    const char *least = typeset_size(ts, row->site.peak_live_bytes);
    return strcmp(least, typeset_size(ts, row->summed_peaks)) ? TEXT(ts, ">=%s", least) : least;
}

void section_sites(struct typesetter *ts)
{
    row_list rows = gather(ts);
    if (!rows.items)
        return;
    pick(&rows, typeset_limit(ts, rows.count, USUAL_SITES));
    rank(&rows, BY_BYTES);
    VECTOR(struct site *) shown = {0};
    struct amount rest = {0};
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i].picked)
            PUSH(shown, &rows.items[i].site);
        else
            amount_add(&rest, rows.items[i].site.allocated);
    }
    const char **labels =
        label_sites(ts, shown.items, shown.count, typeset_room(ts, SITE_COLUMNS), true);

    typeset_heading(
        ts, ts->bold,
        TEXT(ts, SITE_ROW "Top sites", "Allocations", "Bytes", "Peak", "Size", "Lifetime"));
    for (size_t i = 0; i < shown.count; i++) {
        const struct site *site = shown.items[i];
        typeset_row(ts,
                    TEXT(ts, SITE_ROW, typeset_number(ts, site->allocated.blocks),
                         typeset_size(ts, site->allocated.bytes),
                         peak_of(ts, (const struct row *)site),
                         typeset_size(ts, site->typical_bytes),
                         site->lifetimes ? typeset_duration(ts, site->typical_lifetime_ns) : "-"),
                    labels[i]);
    }
    if (shown.count < rows.count)
        typeset_omit(ts, TEXT(ts, "%s, with %s of %s in all",
                              typeset_count(ts, rows.count - shown.count, "more site"),
                              typeset_count(ts, rest.blocks, "allocation"),
                              typeset_size(ts, rest.bytes)));
    free(labels);
    free(shown.items);
    free(rows.items);
}

static const char *churn_of(struct typesetter *ts, const struct site *site)
{
    const char *where = site->devices.count > 1          ? " on one GPU"
                        : ts->model->processes.count > 1 ? " in one process"
                                                         : "";
    return TEXT(ts, "%s of %s, never more than %s live%s",
                typeset_count(ts, site->allocated.blocks, "allocation"),
                typeset_size(ts, site->typical_bytes), typeset_number(ts, site->peak_live_blocks),
                where);
}

void section_churn(struct typesetter *ts)
{
    row_list rows = gather(ts);
    rank(&rows, BY_COUNT);
    VECTOR(struct site *) sites = {0};
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i].site.churns)
            PUSH(sites, &rows.items[i].site);
    }
    if (sites.count)
        fputc('\n', ts->out);

    size_t shown = typeset_limit(ts, sites.count, USUAL_CHURN);
    const char **labels = label_sites(ts, sites.items, sites.count, CHURN_LABEL, true);
    for (size_t i = 0; i < shown && i < sites.count; i++) {
        const char *text = TEXT(ts, "%s: %s", labels[i], churn_of(ts, sites.items[i]));
        if (i + 1 == shown && shown < sites.count)
            text =
                TEXT(ts, "%s (and %s)", text, typeset_count(ts, sites.count - shown, "more site"));
        typeset_field(ts, "", "Churn", text);
    }
    ts->abridged |= shown < sites.count;
    free(labels);
    free(sites.items);
    free(rows.items);
}

void section_kernels(struct typesetter *ts)
{
    struct kernel *const *kernels = ts->model->kernels.items;
    size_t count = ts->model->kernels.count, rows = typeset_limit(ts, count, USUAL_KERNELS);
    if (!count)
        return;
    const char **names = allocate(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = kernels[i]->name;
    label_functions(ts, names, count, rows);

    typeset_heading(ts, ts->bold, TEXT(ts, KERNEL_ROW "Top kernels", "Launches"));
    for (size_t i = 0; i < rows; i++)
        typeset_row(ts, TEXT(ts, KERNEL_ROW, typeset_number(ts, kernels[i]->launches)), names[i]);
    uint64_t rest = 0;
    for (size_t i = rows; i < count; i++)
        count_add(&rest, kernels[i]->launches);
    if (rows < count)
        typeset_omit(ts, TEXT(ts, "%s, with %s", typeset_count(ts, count - rows, "more kernel"),
                              typeset_count(ts, rest, "launch")));
    free(names);
}
