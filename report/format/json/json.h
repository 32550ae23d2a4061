/* The JSON report, which docs/formats.md describes. */
#pragma once

#include "base/emit.h"
#include "wording/typeset.h"

/* The caller owns it. */
json_t *json_report(const struct model *model, const struct view *view);
