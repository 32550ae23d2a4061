/* What the HTML report is drawn from: most of the JSON report, with these changes.
 *
 * - The stacks of sites, bad frees, failed allocations and bugs hold indexes into "frame_table",
 *   since thousands of sites share their callers. They end before the start-up code. Any other
 *   stack is left as it is, and the scripts read both kinds.
 * - Long lists are cut, and "left_out" counts what is missing of each. Every site that is
 *   referred to is there. "other_sites" has the sums of the rest, for memory and for objects.
 * - "sources" has the lines around the program's own frames; see excerpts.h.
 * - "verdict" is the text report's last line, and "tone" its colour: good, unsure or bad.
 * - A bad free has a "label" in words, and "in_baseline". A kernel has a "short_name".
 * - A bug hunt's finding lists the keys of its "stacks", each of which has a "caption". */
#pragma once

#include "wording/typeset.h"

/* It can stand in a script element. */
void html_write_data(FILE *out, const struct model *model, const struct view *view);
