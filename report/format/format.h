/* The output formats: one file and one row each. */
#pragma once

#include "model/groups.h"
#include "policy/gate.h"

#include <stdio.h>

/* How much the text shows, and how. Formats for programs always hold everything. */
struct view {
    bool all;
    uint64_t top;              /* rows in each list; 0 for what fits one screen */
    const struct grouping *by; /* NULL for the usual tables */
    bool colour;
    const char *captures;    /* printable shell words that name them; NULL if none were kept */
    const struct gate *gate; /* only text and json can do without */
    const char *root;        /* see repository.h; needed with the gate */
    bool checking;           /* the gate decides the exit status */
};

struct format {
    const char *name, *file_ending;
    void (*write)(FILE *out, const struct model *model, const struct view *view);
};

extern const struct format format_text, format_json, format_junit, format_sarif;

/* What format_json writes. The caller owns it. */
struct json_t *format_json_tree(const struct model *model, const struct view *view);
extern const struct format format_html, format_folded, format_pprof, format_perfetto;
#define FORMAT_NAMES "text, json, html, folded, pprof, perfetto, junit or sarif"

/* Complains and returns NULL if there is none of that name. */
const struct format *format_find(const char *name);
const struct format *format_for_file(const char *path);

bool format_wants_colour(int fd);

/* Decides on colour, and writes in one piece. Sets errno on failure. */
bool format_write(const struct format *format, int fd, const struct model *model, struct view view);
