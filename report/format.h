/* The output formats: one file and one row each. */
#pragma once

#include "model.h"

#include <stdio.h>

/* How much the text shows, and how. Formats for programs always hold everything. */
struct view {
    bool all;
    size_t top; /* rows in each list; 0 for what fits one screen */
    bool colour;
    const char *captures; /* printable shell words that name them; NULL if none were kept */
};

struct format {
    const char *name;
    void (*write)(FILE *out, const struct model *model, const struct view *view);
};

extern const struct format format_text, format_json;

/* Complains and returns NULL if there is none of that name. */
const struct format *format_find(const char *name);

/* Decides on colour, and writes in one piece, so that the reports of processes that share a
 * terminal do not mingle. Sets errno on failure. */
bool format_write(const struct format *format, int fd, const struct model *model, struct view view);
