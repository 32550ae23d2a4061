/* A bug hunt in the reports. */
#pragma once

#include "base/emit.h"
#include "wording/typeset.h"

/* words.c: what every format says alike. Sentences lack their capital and full stop. */

const char *hunt_on_fault(struct page *page, const struct fault *fault);
const char *hunt_on_kernels(struct page *page, const struct fault *fault); /* may be NULL */
const char *hunt_on_reason(const struct hunt *hunt, enum unchecked_reason reason);

/* The hunt's part of the verdict, or NULL without one. Sets the colour that suits it. */
const char *hunt_verdict(struct page *page, const char **colour);

/* How many buffers went unchecked and why, or NULL if none did. */
const char *hunt_on_gaps(struct page *page);

/* What else limits the verdict. The caller frees the array, and the page its text. */
typedef VECTOR(const char *) remarks;
remarks hunt_remarks(struct page *page);

/* A fault's stacks, with the one of fault_stack first. */
struct captioned_stack {
    const char *key, *caption; /* "free", "Freed" */
    const struct stack *stack;
};
enum {
    FAULT_STACKS = 3
};
size_t fault_stacks(const struct fault *fault, struct captioned_stack stacks[FAULT_STACKS]);

/* text.c */
void section_unchecked(struct page *page);
void section_faults(struct page *page);
void section_hunt_remarks(struct page *page);

/* json.c: puts "findings" and "hunt". */
void hunt_put_json(json_t *root, const struct model *model, const struct view *view);
