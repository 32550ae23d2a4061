#include "format/text/rankings.h"

#include "symbols/names.h"
#include "wording/labels.h"

enum {
    USUAL_SITES = 6,
    USUAL_KERNELS = 5,
    USUAL_FLAGGED = 2,
    COLUMN = 11,
    SITE_COLUMNS = 53,
    FLAGGED_LABEL = 40,
};

#define SITE_ROW "%13s%10s%10s%9s%9s  %s"

enum measure {
    BY_COUNT,
    BY_BYTES,
    BY_PEAK,
    MEASURES,
};

struct ranked {
    uint64_t value;
    size_t index;
};

static int largest_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a->index, b->index);
}

static struct ranked *rank(const struct model *model, enum measure measure)
{
    struct ranked *ranking = allocate(model->sites.count, sizeof *ranking);
    for (size_t i = 0; i < model->sites.count; i++) {
        const struct site *site = model->sites.items[i];
        uint64_t values[] = {site->allocated.blocks, site->allocated.bytes, site->peak_live_bytes};
        ranking[i] = (struct ranked){values[measure], i};
    }
    sort(ranking, model->sites.count, sizeof *ranking, largest_first);
    return ranking;
}

/* The three rankings mostly agree, so one table serves: they take turns to pick its rows. */
static bool *pick_sites(const struct model *model, size_t rows)
{
    bool *picked = allocate(model->sites.count, sizeof *picked);
    struct ranked *rankings[] = {rank(model, BY_COUNT), rank(model, BY_BYTES),
                                 rank(model, BY_PEAK)};
    for (size_t turn = 0; rows; turn++) {
        size_t index = rankings[turn % MEASURES][turn / MEASURES].index;
        rows -= !picked[index];
        picked[index] = true;
    }
    for (size_t i = 0; i < MEASURES; i++)
        free(rankings[i]);
    return picked;
}

void section_sites(struct typesetter *ts)
{
    const struct model *model = ts->model;
    if (!model->sites.count)
        return;
    bool *picked = pick_sites(model, typeset_limit(ts, model->sites.count, USUAL_SITES));
    VECTOR(struct site *) rows = {0};
    struct amount rest = {0};
    for (size_t i = 0; i < model->sites.count; i++) {
        if (picked[i])
            PUSH(rows, model->sites.items[i]);
        else
            amount_add(&rest, model->sites.items[i]->allocated);
    }

    typeset_heading(
        ts, ts->bold,
        TEXT(ts, SITE_ROW, "Allocations", "Bytes", "Peak", "Size", "Lifetime", "Top sites"));
    for (size_t i = 0; i < rows.count; i++) {
        const struct site *site = rows.items[i];
        fprintf(ts->out, SITE_ROW "\n", typeset_number(ts, site->allocated.blocks),
                typeset_size(ts, site->allocated.bytes), typeset_size(ts, site->peak_live_bytes),
                typeset_size(ts, site->typical_bytes),
                site->lifetimes ? typeset_duration(ts, site->typical_lifetime_ns) : "-",
                label_site_in_range(ts, rows.items, rows.count, i, LINE_WIDTH - SITE_COLUMNS));
    }
    if (rows.count < model->sites.count)
        typeset_omit(ts, TEXT(ts, "%s, with %s of %s in all",
                              typeset_count(ts, model->sites.count - rows.count, "more site"),
                              typeset_count(ts, rest.blocks, "allocation"),
                              typeset_size(ts, rest.bytes)));
    free(rows.items);
    free(picked);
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

static const char *growth_of(struct typesetter *ts, const struct site *site)
{
    bool freed = !site->leaked.blocks && !site->suppressed.blocks;
    return TEXT(ts, "rose steadily to %s%s", typeset_size(ts, site->peak_live_bytes),
                freed ? ", though all was freed in the end" : "");
}

/* Churn is ranked by allocations, and growth by where it led. */
static void print_flagged(struct typesetter *ts, enum measure measure, bool *begun)
{
    const struct model *model = ts->model;
    bool churn = measure == BY_COUNT;
    struct ranked *ranking = rank(model, measure);
    VECTOR(struct site *) sites = {0};
    for (size_t i = 0; i < model->sites.count; i++) {
        struct site *site = model->sites.items[ranking[i].index];
        if (churn ? site->churns : site->grows)
            PUSH(sites, site);
    }
    if (sites.count && !*begun)
        fputc('\n', ts->out);
    *begun |= sites.count > 0;

    size_t rows = typeset_limit(ts, sites.count, USUAL_FLAGGED);
    for (size_t i = 0; i < rows && i < sites.count; i++) {
        const char *text =
            TEXT(ts, "%s: %s", label_site_in_range(ts, sites.items, sites.count, i, FLAGGED_LABEL),
                 (churn ? churn_of : growth_of)(ts, sites.items[i]));
        if (i + 1 == rows && rows < sites.count)
            text =
                TEXT(ts, "%s (and %s)", text, typeset_count(ts, sites.count - rows, "more site"));
        typeset_field(ts, churn ? "" : ts->yellow, churn ? "Churn" : "Growth", text);
    }
    ts->abridged |= rows < sites.count;
    free(sites.items);
    free(ranking);
}

void section_churn_growth(struct typesetter *ts)
{
    bool begun = false;
    print_flagged(ts, BY_COUNT, &begun);
    print_flagged(ts, BY_PEAK, &begun);
}

void section_kernels(struct typesetter *ts)
{
    struct kernel *const *kernels = ts->model->kernels.items;
    size_t count = ts->model->kernels.count, rows = typeset_limit(ts, count, USUAL_KERNELS);
    if (!count)
        return;
    const char **names = allocate(rows, sizeof *names);
    const char **short_names = allocate(rows, sizeof *short_names);
    for (size_t i = 0; i < rows; i++) {
        names[i] = kernels[i]->name;
        short_names[i] = typeset_keep(ts, name_shorten(names[i]));
    }

    typeset_heading(ts, ts->bold, TEXT(ts, "%*s  Top kernels", COLUMN + 2, "Launches"));
    for (size_t i = 0; i < rows; i++)
        fprintf(ts->out, "%*s  %s\n", COLUMN + 2, typeset_number(ts, kernels[i]->launches),
                label_among(ts, names, short_names, rows, i, LINE_WIDTH - COLUMN - 4));
    uint64_t rest = 0;
    for (size_t i = rows; i < count; i++)
        count_add(&rest, kernels[i]->launches);
    if (rows < count)
        typeset_omit(ts, TEXT(ts, "%s, with %s", typeset_count(ts, count - rows, "more kernel"),
                              typeset_count(ts, rest, "launch")));
    free(short_names);
    free(names);
}
