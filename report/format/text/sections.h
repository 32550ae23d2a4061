/* The parts of the text report. Each prints nothing if it has nothing to say. */
#pragma once

#include "wording/typeset.h"

/* summary.c */
void section_summary(struct page *page);
void section_title(struct page *page); /* these two are parts of it */
void section_time(struct page *page);

/* peak.c */
void section_timeline(struct page *page);
void section_peak(struct page *page);
void section_groups(struct page *page);

/* shortages.c */
void section_failures(struct page *page); /* in brief */
void section_shortages(struct page *page);

/* processes.c */
void section_processes(struct page *page);

/* rankings.c */
void section_sites(struct page *page);
void section_habits(struct page *page);
void section_kernels(struct page *page);

/* findings.c */
void section_set_apart(struct page *page);
void section_bad_frees(struct page *page);
void section_unproven(struct page *page);
void section_leaks(struct page *page);

/* labels.c: what to call an item so that it stands out from its neighbours, within `width`. */
const char *label_site(struct page *page, struct site *const *sites, size_t count, size_t index,
                       size_t width);
const char *label_site_in_range(struct page *page, struct site *const *sites, size_t count,
                                size_t index, size_t width);
/* For the first `count` groups. The caller frees the array. */
const char **label_groups(struct page *page, const struct grouping *by, const group_list *list,
                          size_t count, size_t width);
const char *label_among(struct page *page, const char *const *names, const char *const *short_names,
                        size_t count, size_t index, size_t width);
const char *label_process(struct page *page, const struct process *process);
const char *label_memory(struct page *page, const struct site *site); /* "pinned"; may be empty */
const char *label_misuse(enum capture_misuse misuse);
