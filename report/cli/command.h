/* The subcommands: one file and one row each. */
#pragma once

#include "base/util.h"
#include "shared/options.h"

#include <getopt.h>

/* What a flag parser returns, in place of an exit status, to let the command go on. */
enum {
    PROCEED = -1
};

typedef VECTOR(struct option) flag_list;

struct command {
    const char *name;
    const char *summary;               /* NULL hides it from --help */
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
};

extern const struct command command_run, command_check, command_report, command_diff,
    command_doctor, command_exit_report, command_options_table, command_shortage_report,
    command_top;

/* Reads the GPUSHIM_ variables. Complains of each bad one, and returns whether there was none. */
bool command_read_environment(struct options *options);

/* Explains what getopt_long, given ":" first in its short options, has just refused. */
int command_refuse_flag(int result, char **argv);

/* Adds --help, as 'h', and the row that ends the list. */
void command_end_flags(flag_list *flags);

/* Complains unless the flag's value is a whole number of at least `least`. */
bool command_parse_count(const char *flag, const char *text, uint64_t least, uint64_t *count);
