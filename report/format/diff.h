/* A diff as text and as JSON. */
#pragma once

#include "policy/diff.h"
#include "wording/typeset.h"

void diff_write_text(FILE *out, const struct diff *diff, const struct view *view);
void diff_write_json(FILE *out, const struct diff *diff, const struct view *view);
