/* The text report's tables of top sites and kernels. */
#include "format/text/sections.h"

#include "symbols/names.h"

enum {
    USUAL_SITES = 6,
    USUAL_KERNELS = 5,
    USUAL_HABITS = 2,
    COLUMN = 11,
    SITE_COLUMNS = 53,
    HABIT_LABEL = 40,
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

void section_sites(struct page *page)
{
    const struct model *model = page->model;
    if (!model->sites.count)
        return;
    bool *picked = pick_sites(model, page_limit(page, model->sites.count, USUAL_SITES));
    VECTOR(struct site *) rows = {0};
    struct amount rest = {0};
    for (size_t i = 0; i < model->sites.count; i++) {
        if (picked[i])
            PUSH(rows, model->sites.items[i]);
        else
            amount_add(&rest, model->sites.items[i]->allocated);
    }

    page_heading(
        page, page->bold,
        TEXT(page, SITE_ROW, "Allocations", "Bytes", "Peak", "Size", "Lifetime", "Top sites"));
    for (size_t i = 0; i < rows.count; i++) {
        const struct site *site = rows.items[i];
        fprintf(page->out, SITE_ROW "\n", page_number(page, site->allocated.blocks),
                page_size(page, site->allocated.bytes), page_size(page, site->peak_live_bytes),
                page_size(page, site->typical_bytes),
                site->lifetimes ? page_duration(page, site->typical_lifetime_ns) : "-",
                label_site_in_range(page, rows.items, rows.count, i, PAGE_WIDTH - SITE_COLUMNS));
    }
    if (rows.count < model->sites.count)
        page_omit(page,
                  TEXT(page, "%s, with %s of %s in all",
                       page_count(page, model->sites.count - rows.count, "more site"),
                       page_count(page, rest.blocks, "allocation"), page_size(page, rest.bytes)));
    free(rows.items);
    free(picked);
}

static const char *churn_of(struct page *page, const struct site *site)
{
    const char *where = site->devices.count > 1            ? " on one GPU"
                        : page->model->processes.count > 1 ? " in one process"
                                                           : "";
    return TEXT(page, "%s of %s, never more than %s live%s",
                page_count(page, site->allocated.blocks, "allocation"),
                page_size(page, site->typical_bytes), page_number(page, site->peak_live_blocks),
                where);
}

static const char *growth_of(struct page *page, const struct site *site)
{
    bool freed = !site->leaked.blocks && !site->suppressed.blocks;
    return TEXT(page, "rose steadily to %s%s", page_size(page, site->peak_live_bytes),
                freed ? ", though all was freed in the end" : "");
}

/* Churn is ranked by allocations, and growth by where it led. */
static void print_habit(struct page *page, enum measure measure, bool *begun)
{
    const struct model *model = page->model;
    bool churn = measure == BY_COUNT;
    struct ranked *ranking = rank(model, measure);
    VECTOR(struct site *) sites = {0};
    for (size_t i = 0; i < model->sites.count; i++) {
        struct site *site = model->sites.items[ranking[i].index];
        if (churn ? site->churns : site->grows)
            PUSH(sites, site);
    }
    if (sites.count && !*begun)
        fputc('\n', page->out);
    *begun |= sites.count > 0;

    size_t rows = page_limit(page, sites.count, USUAL_HABITS);
    for (size_t i = 0; i < rows && i < sites.count; i++) {
        const char *text = TEXT(page, "%s: %s",
                                label_site_in_range(page, sites.items, sites.count, i, HABIT_LABEL),
                                (churn ? churn_of : growth_of)(page, sites.items[i]));
        if (i + 1 == rows && rows < sites.count)
            text =
                TEXT(page, "%s (and %s)", text, page_count(page, sites.count - rows, "more site"));
        page_field(page, churn ? "" : page->yellow, churn ? "Churn" : "Growth", text);
    }
    page->abridged |= rows < sites.count;
    free(sites.items);
    free(ranking);
}

void section_habits(struct page *page)
{
    bool begun = false;
    print_habit(page, BY_COUNT, &begun);
    print_habit(page, BY_PEAK, &begun);
}

void section_kernels(struct page *page)
{
    struct kernel *const *kernels = page->model->kernels.items;
    size_t count = page->model->kernels.count, rows = page_limit(page, count, USUAL_KERNELS);
    if (!count)
        return;
    const char **names = allocate(rows, sizeof *names);
    const char **short_names = allocate(rows, sizeof *short_names);
    for (size_t i = 0; i < rows; i++) {
        names[i] = kernels[i]->name;
        short_names[i] = page_keep(page, name_shorten(names[i]));
    }

    page_heading(page, page->bold, TEXT(page, "%*s  Top kernels", COLUMN + 2, "Launches"));
    for (size_t i = 0; i < rows; i++)
        fprintf(page->out, "%*s  %s\n", COLUMN + 2, page_number(page, kernels[i]->launches),
                label_among(page, names, short_names, rows, i, PAGE_WIDTH - COLUMN - 4));
    uint64_t rest = 0;
    for (size_t i = rows; i < count; i++)
        count_add(&rest, kernels[i]->launches);
    if (rows < count)
        page_omit(page, TEXT(page, "%s, with %s", page_count(page, count - rows, "more kernel"),
                             page_count(page, rest, "launch")));
    free(short_names);
    free(names);
}
