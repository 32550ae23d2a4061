/* The table of the library's options. It reads them from the environment; the tool turns the same
 * rows into flags, --help and the manual. */
#pragma once

#include "shared/kinds.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTION_PREFIX "GPUSHIM_"
#define OPTION_AUTO UINT_MAX
#define OPTION_MOST_COPY_THREADS 64

/* In the order of their words in options.c. */
enum option_wait {
    WAIT_ALWAYS,
    WAIT_NEVER,
};

enum option_fill {
    FILL_AUTO,
    FILL_NONE,
    FILL_POISON,
};

enum option_check {
    CHECK_NONE,
    CHECK_GUARD,
    CHECK_DIGEST,
};

struct option_limit {
    enum {
        LIMIT_AUTO,
        LIMIT_BYTES,
        LIMIT_PERCENT,
    } unit;
    double value;
};

struct options {
    bool pool, keep_async, kernel_time, check_launches;
    enum option_check check;
    enum option_wait wait;
    enum option_fill fill;
    struct option_limit cache_limit;
    uint64_t host_cache_limit;
    unsigned copy_threads; /* or OPTION_AUTO */
    unsigned stack_depth;
    unsigned leak_exitcode;      /* 0: leave the status alone */
    kind_set uncounted_kinds;    /* their leaks are shown, but fail nothing */
    char output[PATH_MAX];       /* empty: none */
    char report[PATH_MAX];       /* "stderr", "none" or a path */
    char suppressions[PATH_MAX]; /* empty: none */
};

struct option_row {
    const char *variable; /* GPUSHIM_CACHE_LIMIT */
    const char *flag;     /* cache-limit */
    const char *argument; /* for --help: SIZE */
    const char *initial;  /* the default, as a user would write it; may be empty */
    const char *expects;  /* completes "expected ..." */
    const char *help;
    /* Leaves *options alone and returns false if the text is not valid. */
    bool (*parse)(struct options *options, const char *text);
};

extern const struct option_row option_rows[];
extern const size_t option_count;

void options_init(struct options *options);

/* Applies one NAME=VALUE entry of the environment. An entry without OPTION_PREFIX is ignored, and
 * so is an empty value. For a bad value or an unknown name, writes one printable line without a
 * newline to `problem` and returns false. */
bool options_apply(struct options *options, const char *entry, char *problem, size_t size);

/* "512", "1.5G", "4 GiB", "64kb": powers of 1024. */
bool options_parse_size(const char *text, uint64_t *bytes);
