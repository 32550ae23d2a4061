/* What `run`, `check` and `report` share: judging a finished model, and writing the files that the
 * flags ask for. */
#pragma once

#include "cli/flags.h"
#include "run/recording.h"

struct reporter {
    const struct arguments *arguments;
    struct suppressions rules;
    tallies baseline;
    struct demands demands;
    struct gate gate;
    struct view view;
    char *source_root;
    char *unwritten; /* what could not be written, as "a.json, b.xml"; NULL if all was */
};

/* Reads the rules and the baseline and tries the files' paths, so that a mistake is refused before
 * a long run, not after it. Complains if it cannot. Either way it needs reporter_close. */
bool reporter_open(struct reporter *reporter, const struct arguments *arguments,
                   const struct options *options);
void reporter_close(struct reporter *reporter);

/* Judges a model that was finished with `rules`, and writes every file. Complains of each that it
 * cannot write, and adds it to `unwritten`. */
void reporter_write(struct reporter *reporter, struct model *model, int command_status);
void reporter_write_run(struct reporter *reporter, struct recording *run);

/* For what the caller could not write. From then on the text report's last line names it. */
void reporter_add_unwritten(struct reporter *reporter, const char *what);
