/* Sites are sorted by their calls from the outermost inwards, so that all those under one call
 * stand together. A call is one cause if most of what it repeatedly allocates grows, on several
 * lines. Otherwise each of the calls that it makes is looked at in turn. */
#include "model/growth.h"

#include <stdlib.h>
#include <string.h>

enum {
    SEVERAL_LINES = 4
};

/* The calls from the outermost to the headline. */
static size_t path_length(const struct site *site)
{
    return site->stack.end - site->stack.headline;
}

static const struct frame *call_at(const struct site *site, size_t depth)
{
    return site->stack.frames.items[site->stack.end - 1 - depth];
}

static int compare_calls(const struct frame *a, const struct frame *b)
{
    if (a == b)
        return 0;
    if (a->file && b->file)
        return a->line != b->line ? COMPARE(a->line, b->line) : strcmp(a->file, b->file);
    if (a->file || b->file)
        return COMPARE(!a->file, !b->file);
    return a->offset != b->offset ? COMPARE(a->offset, b->offset)
                                  : strcmp(a->module->path, b->module->path);
}

static size_t shared_calls(const struct site *a, const struct site *b)
{
    size_t depth = 0;
    while (depth < path_length(a) && depth < path_length(b) &&
           !compare_calls(call_at(a, depth), call_at(b, depth)))
        depth++;
    return depth;
}

static int by_path(const void *left, const void *right)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    size_t depth = shared_calls(a, b);
    return depth < path_length(a) && depth < path_length(b)
               ? compare_calls(call_at(a, depth), call_at(b, depth))
               : COMPARE(path_length(a), path_length(b));
}

static void join(struct growth *growth, struct site *site)
{
    site->grows = true;
    rise_add(&growth->rise, &site->rise);
    PUSH(growth->sites, site);
}

/* Names the call at `depth` less 1, which the growing ones of these sites share. */
static void add_cause(struct model *model, struct site **sites, size_t count, size_t depth)
{
    struct growth growth = {.kind = sites[0]->kind};
    for (size_t i = 0; i < count; i++) {
        if (!rise_any(&sites[i]->rise))
            continue;
        join(&growth, sites[i]);
        growth.stack = sites[i]->stack;
    }
    size_t headline = growth.stack.end - depth;
    size_t inner = headline > growth.stack.headline || growth.sites.count > 1 ? headline : 0;
    if (inner) {
        growth.stack.frames.items += inner;
        growth.stack.frames.count -= inner;
        growth.stack.end -= inner;
    }
    growth.stack.headline = headline - inner;
    PUSH(model->growth, growth);
}

/* The sites are of one kind, and share their first `depth` calls. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as a stack
static void find_causes(struct model *model, struct site **sites, size_t count, size_t depth)
{
    struct site **first = NULL, **last = NULL;
    size_t growing = 0, lines = 0;
    for (struct site **site = sites; site < sites + count; site++) {
        if (!rise_any(&(*site)->rise))
            continue;
        growing++;
        lines += !last || by_path(last, site);
        first = first ? first : site;
        last = site;
    }
    if (!first)
        return;
    bool parts_here = shared_calls(*first, *last) == depth;
    if (parts_here && (lines == 1 || (lines >= SEVERAL_LINES && 2 * growing > count && depth &&
                                      stack_role(&(*first)->stack, (*first)->stack.end - depth) ==
                                          ROLE_PROGRAM))) {
        add_cause(model, sites, count, depth);
        return;
    }
    for (size_t start = 0, end; start < count; start = end) {
        bool ends = path_length(sites[start]) == depth;
        for (end = start + 1; end < count; end++) {
            if (ends ? path_length(sites[end]) > depth
                     : compare_calls(call_at(sites[start], depth), call_at(sites[end], depth)) != 0)
                break;
        }
        find_causes(model, sites + start, end - start, ends ? depth : depth + 1);
    }
}

/* Whichever call finds a pool full makes it grow, so its sites' stacks say nothing. */
static void add_to_pool(struct model *model, struct site *site, const char *pool)
{
    for (size_t i = 0; i < model->growth.count; i++) {
        struct growth *growth = &model->growth.items[i];
        if (!strcmp(growth->pool, pool) &&
            kind_is_host_memory(growth->kind) == kind_is_host_memory(site->kind)) {
            join(growth, site);
            return;
        }
    }
    if (!kind_is_host_memory(site->kind) && model_sees_inside(model, pool))
        return;
    struct growth growth = {.kind = site->kind, .pool = pool};
    join(&growth, site);
    PUSH(model->growth, growth);
}

static int by_size(const void *left, const void *right)
{
    const struct growth *a = left, *b = right;
    int order = amount_compare(b->rise.amount, a->rise.amount);
    return order ? order : strcmp(a->sites.items[0]->id, b->sites.items[0]->id);
}

static int by_rise(const void *left, const void *right)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    int order = amount_compare(b->rise.amount, a->rise.amount);
    return order ? order : strcmp(a->id, b->id);
}

void growth_find(struct model *model, bool builtin_rules)
{
    VECTOR(struct site *) repeated = {0};
    for (size_t i = 0; i < model->sites.count; i++) {
        struct site *site = model->sites.items[i];
        struct owner owner =
            rise_any(&site->rise) ? builtin_rules_owner(&site->stack, site->kind) : site->owner;
        /* A library loads its modules and fills its pools of events as it comes to need them. */
        if (builtin_rules && owner.name && kind_is_object(site->kind))
            continue;
        if (site->rise.doubles && !owner.is_pool)
            site->rise = (struct rise){0};
        bool rose = rise_any(&site->rise);
        if (rose && owner.name && owner.is_pool)
            add_to_pool(model, site, owner.name);
        else if (rose || site->allocated.blocks > CAPTURE_UNMARKED * site->pids.count)
            PUSH(repeated, site);
    }
    SORT(repeated, by_path);
    for (size_t start = 0, end = 0; start < repeated.count; start = end) {
        while (end < repeated.count && repeated.items[end]->kind == repeated.items[start]->kind)
            end++;
        find_causes(model, repeated.items + start, end - start, 0);
    }
    free(repeated.items);
    for (size_t i = 0; i < model->growth.count; i++)
        SORT(model->growth.items[i].sites, by_rise);
    SORT(model->growth, by_size);
}

uint64_t growth_total(const struct model *model)
{
    uint64_t total = 0;
    for (size_t i = 0; i < model->growth.count; i++)
        count_add(&total, model->growth.items[i].rise.amount.bytes);
    return total;
}
