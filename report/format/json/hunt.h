/* A bug hunt's parts of the JSON report. */
#pragma once

#include "base/emit.h"
#include "wording/typeset.h"

json_t *bug_json(struct typesetter *ts, const struct bug *bug);
json_t *hunt_json(struct typesetter *ts, const struct hunt *hunt); /* null without a hunt */

/* Puts "findings" and "hunt". */
void hunt_put_json(json_t *root, const struct model *model, const struct view *view);
