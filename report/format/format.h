/* The output formats: one file and one row each. */
#pragma once

#include "format/writer.h"

extern const struct format format_text, format_json, format_junit, format_sarif;
extern const struct format format_html, format_folded, format_pprof, format_perfetto;
#define FORMAT_NAMES "text, json, html, folded, pprof, perfetto, junit or sarif"

/* Complains and returns NULL if there is none of that name. */
const struct format *format_find(const char *name);
const struct format *format_for_file(const char *path);

bool format_wants_colour(int fd);

/* Decides on colour, and writes in one piece. Sets errno on failure. */
bool format_write(const struct format *format, int fd, const struct model *model, struct view view);
