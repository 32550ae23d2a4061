/* What to call sites, kernels and processes. */
#pragma once

#include "wording/typeset.h"

/* A stack's headline, as "f at src/app.c:12". */
const char *label_place(struct typesetter *ts, const struct stack *stack);

const char *label_site(struct typesetter *ts, struct site *const *sites, size_t count, size_t index,
                       size_t width);
const char *label_site_in_range(struct typesetter *ts, struct site *const *sites, size_t count,
                                size_t index, size_t width);
/* For the first `count` groups. The caller frees the array. */
const char **label_groups(struct typesetter *ts, const struct grouping *by, const group_list *list,
                          size_t count, size_t width);
const char *label_among(struct typesetter *ts, const char *const *names,
                        const char *const *short_names, size_t count, size_t index, size_t width);
const char *label_process(struct typesetter *ts, const struct process *process);
const char *label_memory(struct typesetter *ts,
                         const struct site *site); /* "pinned"; may be empty */
const char *label_misuse(enum capture_misuse misuse);
