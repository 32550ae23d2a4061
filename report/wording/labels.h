/* What to call sites, kernels and processes. */
#pragma once

#include "wording/typeset.h"

/* A stack's headline, as "f at src/app.c:12". */
const char *label_place(struct typesetter *ts, const struct stack *stack);

/* No two labels of a list are equal. They may exceed `width`, so print them with typeset_row. The
 * caller frees the array. */
const char **label_sites(struct typesetter *ts, struct site *const *sites, size_t count,
                         size_t width, bool with_ranges);
const char **label_groups(struct typesetter *ts, const struct grouping *by, const group_list *list,
                          size_t count, size_t width); /* the first `count` */

/* Replaces the first `shown` of the full names of kernels or functions by short ones. */
void label_functions(struct typesetter *ts, const char **names, size_t count, size_t shown);

/* The last resort for labels that are equal: adds "(#1)", "(#2)" and so on. */
void label_repeats(struct typesetter *ts, const char **labels, size_t count);

const char *label_process(struct typesetter *ts, const struct process *process);
const char *label_pool(struct typesetter *ts, const char *name); /* "PyTorch's pool" */
const char *label_memory(struct typesetter *ts,
                         const struct site *site); /* "pinned"; may be empty */
const char *label_misuse(enum capture_misuse misuse);

/* Says why these sites' blocks are leaked or in doubt; NULL if no refused call explains it. */
const char *label_refusals(struct typesetter *ts, struct site *const *sites, size_t count,
                           bool in_doubt);
