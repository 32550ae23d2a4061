#include "model/groups.h"

#include "base/complain.h"

#include <strings.h>

static const char *site_of(const struct site *site)
{
    return site->fills ? site->look : site->id;
}

static const char *look_of(const struct site *site)
{
    return site->look;
}

static const char *line_of(const struct site *site)
{
    return site->line;
}

static const char *function_of(const struct site *site)
{
    const struct frame *frame = stack_headline(&site->stack);
    return frame ? frame->function : NULL;
}

static const char *file_of(const struct site *site)
{
    const struct frame *frame = stack_headline(&site->stack);
    return frame ? frame->file : NULL;
}

static const char *module_of(const struct site *site)
{
    const struct frame *frame = stack_headline(&site->stack);
    return frame && *frame->module->path ? frame->module->path : NULL;
}

static const char *range_of(const struct site *site)
{
    return site->range;
}

const struct grouping grouping_site = {"site", "Site", site_of},
                      grouping_look = {"site", "Site", look_of},
                      grouping_function = {"function", "Function", function_of};
static const struct grouping by_line = {"line", "Line", line_of},
                             by_file = {"file", "File", file_of},
                             by_module = {"module", "Module", module_of},
                             by_range = {"range", "NVTX range", range_of};

const struct grouping *grouping_find(const char *name)
{
    static const struct grouping *const all[] = {&grouping_site, &by_line,   &grouping_function,
                                                 &by_file,       &by_module, &by_range};
    for (size_t i = 0; i < LENGTH(all); i++) {
        if (!strcasecmp(all[i]->name, name))
            return all[i];
    }
    complain("--by %s is not valid: expected " GROUPING_NAMES, name);
    return NULL;
}

int groups_compare_names(const void *left, const void *right)
{
    const char *a = ((const struct group *)left)->name, *b = ((const struct group *)right)->name;
    return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

static int by_share(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(b->bytes_at_peak, a->bytes_at_peak);
    if (!order)
        order = COMPARE(b->allocated.bytes, a->allocated.bytes);
    if (!order)
        order = COMPARE(b->leaked_objects, a->leaked_objects);
    return order ? order : groups_compare_names(a, b);
}

static void join(struct group *group, struct site *site)
{
    PUSH(group->sites, site);
    if (kind_is_object(site->kind)) {
        amount_add(&group->live_objects, site->live);
        count_add(&group->objects, site->allocated.blocks);
        count_add(&group->leaked_objects, site->leaked.blocks);
        count_add(&group->unproven_objects, site->unproven.blocks);
    }
    if (!kind_is_memory(site->kind))
        return;
    amount_add(&group->allocated, site->allocated);
    amount_add(&group->live, site->live);
    amount_add(&group->leaked, site->leaked);
    amount_add(&group->unproven, site->unproven);
    count_add(&group->bytes_at_peak, site->bytes_at_peak);
}

/* A pool's own memory belongs to no place in the program. */
static const char *name_of(const struct site *site, const struct grouping *by)
{
    bool of_sites = by == &grouping_site || by == &grouping_look;
    return site->fills && !of_sites ? site->fills : by->name_of(site);
}

group_list groups_gather(const struct model *model, const struct grouping *by)
{
    group_list list = {0};
    for (size_t i = 0; i < model->sites.count; i++)
        PUSH(list, (struct group){.name = name_of(model->sites.items[i], by)});
    if (!list.items)
        return list;
    SORT(list, groups_compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < list.count; i++) {
        if (groups_compare_names(&list.items[kept - 1], &list.items[i]))
            list.items[kept++] = list.items[i];
    }
    list.count = kept;

    for (size_t i = 0; i < model->sites.count; i++) {
        struct group key = {.name = name_of(model->sites.items[i], by)};
        join(bsearch(&key, list.items, list.count, sizeof key, groups_compare_names),
             model->sites.items[i]);
    }
    SORT(list, by_share);
    return list;
}

void groups_keep(group_list *list, bool (*is_wanted)(const struct group *group))
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (is_wanted(&list->items[i]))
            list->items[kept++] = list->items[i];
        else
            free(list->items[i].sites.items);
    }
    list->count = kept;
}

void groups_free(group_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].sites.items);
    free(list->items);
}
