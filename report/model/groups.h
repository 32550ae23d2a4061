/* Sites gathered by what they have in common. Each site is in one group, so groups add up, but
 * for pooled memory: that counts at its own site, and again at its pool's. */
#pragma once

#include "model/model.h"

struct group {
    const char *name; /* the model's text; NULL for the sites that have none */
    VECTOR(struct site *) sites;
    struct amount allocated, live, leaked, unproven; /* of memory */
    struct amount live_objects;
    uint64_t objects, leaked_objects, unproven_objects;
    uint64_t bytes_at_peak;
};
typedef VECTOR(struct group) group_list;

struct grouping {
    const char *name, *heading;
    const char *(*name_of)(const struct site *site);
};

extern const struct grouping grouping_site, grouping_function;
extern const struct grouping grouping_look; /* by site, but merges those that look the same */
#define GROUPING_NAMES "site, line, function, file, module or range"

/* Prints a message and returns NULL if there is none of that name. */
const struct grouping *grouping_find(const char *name);

/* Most bytes at the peak first. The model must outlive them. */
group_list groups_gather(const struct model *model, const struct grouping *by);
void groups_keep(group_list *list, bool (*is_wanted)(const struct group *group));
void groups_free(group_list *list);

/* Orders groups by name. */
int groups_compare_names(const void *left, const void *right);
