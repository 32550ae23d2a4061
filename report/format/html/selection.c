#include "format/html/selection.h"

enum {
    USUAL_SITES = 10000,
    MEASURES = 6,
};

struct ranked {
    uint64_t rank; /* the less, the larger */
    size_t index;
};

static uint64_t measure_of(const struct site *site, size_t measure)
{
    const uint64_t values[MEASURES] = {
        site->leaked.bytes, site->leaked.blocks,   site->bytes_at_peak,
        site->live.bytes,   site->allocated.bytes, site->allocated.blocks,
    };
    return values[measure];
}

static int by_rank(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->index, b->index);
}

json_t *selection_of(const struct model *model)
{
    json_t *selection = json_object();
    size_t count = model->sites.count;
    struct ranked *lists = allocate(MEASURES * count, sizeof *lists);
    for (size_t measure = 0; measure < MEASURES; measure++) {
        for (size_t i = 0; i < count; i++)
            lists[measure * count + i] =
                (struct ranked){~measure_of(model->sites.items[i], measure), i};
        sort(lists + measure * count, count, sizeof *lists, by_rank);
    }
    /* The measures take turns. */
    for (size_t i = 0; i < MEASURES * count && json_object_size(selection) < USUAL_SITES; i++) {
        size_t index = lists[i % MEASURES * count + i / MEASURES].index;
        selection_add(selection, model->sites.items[index]->id);
    }
    free(lists);
    return selection;
}

void selection_add(json_t *selection, const char *id)
{
    if (id)
        put(selection, id, json_true());
}

/* The page adds up the sites of a pool's own memory, so it needs them all. */
bool selection_has(const json_t *selection, const struct site *site)
{
    return site->fills || json_object_get(selection, site->id);
}
