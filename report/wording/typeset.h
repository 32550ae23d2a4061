/* Typesetting for the text report: numbers, sizes, frames and paragraphs. */
#pragma once

#include "model/groups.h"
#include "policy/gate.h"

#include <stdio.h>

enum {
    LINE_WIDTH = 100, /* where the output is no terminal */
    STACK_INDENT = 6,
};

#define UNLIMITED SIZE_MAX /* as a width */

/* How much the text shows, and how. The other formats have limits of their own. */
struct view {
    bool all;
    uint64_t top;              /* rows in each list; 0 for what fits one screen */
    const struct grouping *by; /* NULL for the usual tables */
    bool colour;
    size_t width;            /* of the terminal; 0 without one */
    const char *captures;    /* their paths as shell words; NULL if none were kept */
    const struct gate *gate; /* may be NULL for all but JUnit and SARIF */
    const char *root;        /* see repository.h; needed with the gate */
    bool checking;           /* the gate decides the exit status */
    const char *unwritten;   /* files that could not be written, for the verdict; may be NULL */
};

struct typesetter {
    FILE *out;
    const struct model *model;
    const struct view *view;
    const char *bold, *dim, *red, *green, *yellow, *plain; /* empty without colour */
    size_t width;                                          /* the view's */
    char *directory; /* the current one, which paths are shown relative to; may be NULL */
    bool abridged;   /* something was left out that --all would show */
    strings texts;
};

void typeset_open(struct typesetter *ts, FILE *out, const struct model *model,
                  const struct view *view);
void typeset_close(struct typesetter *ts);

/* Text that these return lasts until typeset_close. */
const char *typeset_keep(struct typesetter *ts, char *text);
#define TEXT(ts, ...) typeset_keep(ts, compose(__VA_ARGS__))
const char *typeset_number(struct typesetter *ts, uint64_t number);                  /* 1,024 */
const char *typeset_count(struct typesetter *ts, uint64_t number, const char *noun); /* 2 blocks */
const char *typeset_size(struct typesetter *ts, uint64_t bytes);                     /* 1.5 MiB */
const char *typeset_amount(struct typesetter *ts, struct amount amount);   /* 1 KiB in 2 blocks */
const char *typeset_duration(struct typesetter *ts, uint64_t nanoseconds); /* 2.5 ms */
const char *typeset_percent(struct typesetter *ts, uint64_t part, uint64_t whole); /* rounds down */
const char *typeset_pad(struct typesetter *ts, const char *text, size_t width);

/* For long lists: frees the text that was made since the mark. */
size_t typeset_mark(const struct typesetter *ts);
void typeset_forget(struct typesetter *ts, size_t mark);

/* Cuts text in the middle, after `head` columns, unless the view shows all. */
const char *typeset_fit(struct typesetter *ts, const char *text, size_t width, size_t head);

/* "step", "src/app.c", "src/app.c:12" and "step at src/app.c:12". To fit `width`, these drop
 * namespaces and directories. They exceed it rather than cut an ordinary function's or file's own
 * name. */
const char *typeset_function(struct typesetter *ts, const struct frame *frame, size_t width);
const char *typeset_path(struct typesetter *ts, const char *path, size_t width);
const char *typeset_place(struct typesetter *ts, const struct frame *frame, size_t width);
const char *typeset_frame(struct typesetter *ts, const struct frame *frame, size_t width);

/* The columns that are left on a line after `used`. */
size_t typeset_room(const struct typesetter *ts, size_t used);

/* How many of `count` rows to show, where one screen has room for `usual`. */
size_t typeset_limit(struct typesetter *ts, size_t count, size_t usual);

void typeset_heading(struct typesetter *ts, const char *colour, const char *title);

/* A label, then text wrapped in a column beside it. */
void typeset_field(struct typesetter *ts, const char *colour, const char *label, const char *text);

/* A table's row: `head`, which may be coloured, then a label that wraps in the columns left.
 * Returns the number of lines. */
size_t typeset_row(struct typesetter *ts, const char *head, const char *label);

/* A line that says what was left out. */
void typeset_omit(struct typesetter *ts, const char *what);

/* Whether any device but the first was used, so that labels should name devices. */
bool typeset_names_devices(const struct typesetter *ts);
