/* A line on standard error that says how far a long loop has come. It appears only on a terminal,
 * and only after the tool has worked for a second. Of nested loops, the outermost shows. */
#pragma once

#include <stddef.h>

struct progress {
    const char *task; /* as "reading sites"; NULL keeps the loops inside it from showing */
    size_t total;
};

void progress_begin(const struct progress *progress);
void progress_at(const struct progress *progress, size_t done);
void progress_end(const struct progress *progress);

/* Makes room for a message. */
void progress_erase(void);

/* A loop of `i` from 0 to `count` that shows its progress. Do not return from inside it. */
#define FOR_WITH_PROGRESS(i, count, task)                                                         \
    for (struct progress loop_ = {task, count}, *once_ = (progress_begin(&loop_), &loop_); once_; \
         progress_end(&loop_), once_ = NULL)                                                      \
        for (size_t i = 0; (i) < loop_.total && (progress_at(&loop_, i), 1); (i)++)
