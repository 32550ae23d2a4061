/* The lines of source around a program's calls, so that the HTML report can show them on a machine
 * without the files. */
#pragma once

#include "base/emit.h"
#include "symbols/frame.h"

/* Notes the frame's place in `wanted`, which starts as an empty JSON object. */
void excerpts_want(json_t *wanted, const struct frame *frame);

/* Takes over `wanted`, and returns {PATH: {"changed": BOOL, "lines": {NUMBER: TEXT}}} for the files
 * that can be read. A relative path is tried from `root` too. A file has changed if it was written
 * after `run_start_ns`, unless that is 0. */
json_t *excerpts_read(json_t *wanted, const char *root, uint64_t run_start_ns);
