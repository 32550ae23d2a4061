/* The output formats: one file and one row each. */
#pragma once

#include "format/writer.h"

extern const struct format format_text, format_json, format_junit, format_sarif;
extern const struct format format_html, format_folded, format_pprof, format_perfetto;
extern const struct format format_prometheus;
#define FORMAT_NAMES "text, json, html, folded, pprof, perfetto, prometheus, junit or sarif"

/* Prints a message and returns NULL if there is none of that name. */
const struct format *format_find(const char *name);
const struct format *format_for_file(const char *path);

/* Sets the view's colour and width for output to `fd`. */
void format_suit_terminal(struct view *view, int fd);

/* Suits the view to `fd`, and writes. Sets errno on failure. */
bool format_write(const struct format *format, int fd, const struct model *model, struct view view);
