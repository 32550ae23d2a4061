/* What `report` and `check` share: their flags for rules, demands and files, and the way from a
 * filled model to a judged one and on to those files. */
#pragma once

#include "cli/launch.h"
#include "format/format.h"

struct request {
    const struct format *format; /* NULL: by each file's name */
    VECTOR(const char *) outputs;
    const char *baseline_path, *new_baseline, *new_rules, *root;
    bool no_builtin_rules;
    struct view view;
    struct demands demands;

    struct suppressions rules;
    tallies baseline;
    char *found_root;
    struct gate gate;
};

void request_init(struct request *request);
void request_free(struct request *request);

/* Adds the long flags. The one short flag is "o:". */
void request_add_flags(flag_list *flags);
void request_print_flags(void);

/* Takes what getopt_long returned, and complains of a bad value or a flag that it does not know. */
bool request_take_flag(struct request *request, int flag, char **argv);

/* Reads the rules and the baseline and tries the files' paths, so that a slip is refused before a
 * long run, not after it. Complains if it cannot. */
bool request_prepare(struct request *request, const char *suppressions);

/* The model is finished, with the request's rules. */
void request_judge(struct request *request, struct model *model, int command_status);

/* Writes every file, and complains of each that it cannot. */
bool request_write(const struct request *request, const struct model *model);
