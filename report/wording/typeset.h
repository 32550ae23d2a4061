/* Typesetting for the text report: numbers, sizes, frames and paragraphs. */
#pragma once

#include "format/format.h"

enum {
    PAGE_WIDTH = 100,
    PAGE_STACK_INDENT = 6,
};

struct page {
    FILE *out;
    const struct model *model;
    const struct view *view;
    const char *bold, *dim, *red, *green, *yellow, *plain; /* empty without colour */
    char *directory; /* the current one, which paths are shown relative to; may be NULL */
    bool abridged;   /* something was left out that --all would show */
    strings scraps;
};

void page_open(struct page *page, FILE *out, const struct model *model, const struct view *view);
void page_close(struct page *page);

/* Text that these return lasts until the page is closed. */
const char *page_keep(struct page *page, char *text);
#define TEXT(page, ...) page_keep(page, compose(__VA_ARGS__))
const char *page_number(struct page *page, uint64_t number);                  /* 1,024 */
const char *page_count(struct page *page, uint64_t number, const char *noun); /* 2 blocks */
const char *page_size(struct page *page, uint64_t bytes);                     /* 1.5 MiB */
const char *page_amount(struct page *page, struct amount amount);           /* 1 KiB in 2 blocks */
const char *page_duration(struct page *page, uint64_t nanoseconds);         /* 2.5 ms */
const char *page_percent(struct page *page, uint64_t part, uint64_t whole); /* rounds down */
const char *page_fit(struct page *page, const char *text, size_t width, size_t head);
const char *page_function(struct page *page, const struct frame *frame, size_t width);
const char *page_place(struct page *page, const struct frame *frame, size_t width);
const char *page_frame(struct page *page, const struct frame *frame, size_t width); /* both */
const char *page_pad(struct page *page, const char *text, size_t width);

/* How many of `count` rows to show, where one screen has room for `usual`. */
size_t page_limit(struct page *page, size_t count, size_t usual);

void page_heading(struct page *page, const char *colour, const char *title);

/* A label, then text wrapped in a column beside it. */
void page_field(struct page *page, const char *colour, const char *label, const char *text);

/* Prints about `most` frames, and returns the number of lines. A stack that would only repeat its
 * headline has none. */
size_t page_stack(struct page *page, const struct stack *stack, size_t most);

/* A line that says what was left out. */
void page_omit(struct page *page, const char *what);

/* Whether any device but the first was used, so that its number is worth saying. */
bool page_names_devices(const struct page *page);
