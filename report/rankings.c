/* The text report's tables of top sites and kernels. */
#include "sections.h"

#include "names.h"

enum {
    USUAL_SITES = 6,
    USUAL_KERNELS = 5,
    COLUMN = 11,
};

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

    page_heading(page, page->bold,
                 TEXT(page, "%*s%*s%*s  Top sites", COLUMN + 2, "Allocations", COLUMN - 1, "Bytes",
                      COLUMN - 1, "Peak"));
    for (size_t i = 0; i < rows.count; i++) {
        const struct site *site = rows.items[i];
        fprintf(page->out, "%*s%*s%*s  %s\n", COLUMN + 2, page_number(page, site->allocated.blocks),
                COLUMN - 1, page_size(page, site->allocated.bytes), COLUMN - 1,
                page_size(page, site->peak_live_bytes),
                label_site(page, rows.items, rows.count, i, PAGE_WIDTH - 3 * COLUMN - 2));
    }
    if (rows.count < model->sites.count)
        page_omit(page,
                  TEXT(page, "%s, with %s of %s in all",
                       page_count(page, model->sites.count - rows.count, "more site"),
                       page_count(page, rest.blocks, "allocation"), page_size(page, rest.bytes)));
    free(rows.items);
    free(picked);
}

void section_kernels(struct page *page)
{
    struct kernel *const *kernels = page->model->kernels.items;
    size_t count = page->model->kernels.count, rows = page_limit(page, count, USUAL_KERNELS);
    if (!count)
        return;
    const char **names = allocate(rows, sizeof *names);
    for (size_t i = 0; i < rows; i++)
        names[i] = page_keep(page, name_shorten(kernels[i]->name));

    page_heading(page, page->bold, TEXT(page, "%*s  Top kernels", COLUMN + 2, "Launches"));
    for (size_t i = 0; i < rows; i++)
        fprintf(page->out, "%*s  %s\n", COLUMN + 2, page_number(page, kernels[i]->launches),
                label_kernel(page, names, rows, i, PAGE_WIDTH - COLUMN - 4));
    uint64_t rest = 0;
    for (size_t i = rows; i < count; i++)
        count_add(&rest, kernels[i]->launches);
    if (rows < count)
        page_omit(page, TEXT(page, "%s, with %s", page_count(page, count - rows, "more kernel"),
                             page_count(page, rest, "launch")));
    free(names);
}
