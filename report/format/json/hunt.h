/* A bug hunt's parts of the JSON report. */
#pragma once

#include "base/emit.h"
#include "wording/typeset.h"

/* Puts "findings" and "hunt". */
void hunt_put_json(json_t *root, const struct model *model, const struct view *view);
