#include "base/progress.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_MS = 1000,
    EVERY_MS = 100,
};

static struct {
    const struct progress *owner;
    int64_t due_ms; /* 0 before the first loop */
    bool is_wanted, is_drawn;
} line;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A job in the background would write over the shell's prompt. */
static bool has_terminal(void)
{
    const char *terminal = getenv("TERM");
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && !(terminal && !strcmp(terminal, "dumb"));
}

void progress_begin(const struct progress *progress)
{
    if (line.owner || (progress->task && progress->total < 2))
        return;
    line.owner = progress;
    line.is_wanted = progress->task && has_terminal();
    int64_t due = now_ms() + (line.due_ms ? EVERY_MS : FIRST_MS);
    line.due_ms = due > line.due_ms ? due : line.due_ms;
}

void progress_at(const struct progress *progress, size_t done)
{
    if (line.owner != progress || !line.is_wanted || now_ms() < line.due_ms)
        return;
    /* The cursor goes back, so that a last word such as "out of memory" covers the line. */
    fprintf(stderr, "gpushim: %s, %zu%%\033[K\r", progress->task, done * 100 / progress->total);
    line.is_drawn = true;
    line.due_ms = now_ms() + EVERY_MS;
}

void progress_end(const struct progress *progress)
{
    if (line.owner != progress)
        return;
    progress_erase();
    line.owner = NULL;
}

void progress_erase(void)
{
    if (line.is_drawn)
        fputs("\033[K", stderr);
    line.is_drawn = false;
}
