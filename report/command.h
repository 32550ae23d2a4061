/* The subcommands: one file and one row each. */
#pragma once

#include "options.h"

struct command {
    const char *name;
    const char *summary;               /* NULL hides it from --help */
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
};

extern const struct command command_run, command_report, command_exit_report, command_options_table;

/* Reads the GPUSHIM_ variables. Complains of each bad one, and returns whether there was none. */
bool command_read_environment(struct options *options);

/* Explains what getopt_long, given ":" first in its short options, has just refused. */
int command_refuse_flag(int result, char **argv);
