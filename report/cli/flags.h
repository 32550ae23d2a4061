/* The one table of the tool's flags, and its parser. The help, the man page, the completions and
 * docs/options.md are made from the same rows. To add a flag, give it a row in flags.c and a field
 * in struct arguments. */
#pragma once

#include "format/format.h"
#include "shared/options.h"

/* The commands that take flags. */
enum {
    RUN = 1 << 0,
    CHECK = 1 << 1,
    REPORT = 1 << 2,
    DIFF = 1 << 3,
    TOP = 1 << 4,
    DOCTOR = 1 << 5,
    LIBRARY = 1 << 6,
    COMPARE_RUNS = 1 << 7,
    /* Their operands are another program's command line, so their flags end where it starts. */
    TAKES_PROGRAM = RUN | CHECK | DOCTOR | COMPARE_RUNS,
};

typedef VECTOR(const char *) path_list;

/* What the command line says. A flag for one of the library's options sets its variable instead. */
struct arguments {
    char **operands; /* what is not a flag; ends with NULL */
    size_t operand_count;

    path_list outputs;
    const struct format *format; /* NULL: by each file's ending */
    struct view view;
    struct demands demands;
    const char *diff_output, *baseline, *new_baseline, *new_suppressions, *source_root;
    uint64_t repeat, runs, timeout; /* `repeat` is 0 without its flag */
    double interval;
    bool help, fast, no_framework_pools, no_builtin_rules, saved_names, debuginfod, once;
};

struct flag {
    const char *name; /* NULL if it has only a letter */
    char letter;      /* 0 if it has only a name */
    unsigned commands;
    size_t field; /* its offset in struct arguments */
    struct flag_type {
        const char *placeholder; /* as in "--top N"; NULL if it takes no value */
        const char *expects;     /* completes "expected ..." */
        /* Stores the value in the field, or complains. */
        bool (*take)(const struct flag *flag, const char *text, void *field);
        double least, most; /* for numbers; `most` is 0 for no limit */
    } type;
    const char *help;
    const char *initial;             /* the default, as a user would write it; may be NULL */
    const struct option_row *option; /* the library's option that it sets; may be NULL */
};
typedef VECTOR(struct flag) flag_list;

/* False for the options that compare sets itself, or that concern only a report. */
bool flags_compare_takes(const struct option_row *option);

/* In the order in which help shows them. Free `items` when done. */
flag_list flags_of(unsigned command);

/* argv[0] is the command's name. Stops at --help. Complains of the first mistake. Either way, free
 * `outputs.items` when done. */
bool flags_parse(struct arguments *arguments, unsigned command, int argc, char **argv);

/* Sets the variables that --fast stands for. */
void flags_set_fast(void);
