/* "Named" frames are those of Python and Julia: the capture holds their names, not addresses. Their
 * module is their source file. */
#pragma once

#include "symbols/module.h"

/* `saved` is the identity that the frame had at the run, or 0. */
const struct location *named_locate(struct module **table, const struct capture_named_frame *record,
                                    uint64_t run_start_ns, uint64_t saved);

/* Whether the frame's identity rests on a source file that has changed or gone since the run. */
bool named_lacks_source(const struct capture_named_frame *record, uint64_t run_start_ns);
