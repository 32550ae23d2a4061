/* Which sites the HTML report shows. A browser copes with some ten thousand. */
#pragma once

#include "base/emit.h"
#include "model/model.h"

/* A set of ids, which starts with the largest sites by each measure that the page can show. Free it
 * with json_decref. */
json_t *selection_of(const struct model *model);

void selection_add(json_t *selection, const char *id); /* `id` may be NULL */
bool selection_has(const json_t *selection, const struct site *site);
