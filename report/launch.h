/* The flags and the environment of every subcommand that starts a program under the library. */
#pragma once

#include "options.h"

#include <getopt.h>

/* getopt_long returns this plus the row's index. */
enum {
    LAUNCH_FIRST_FLAG = 256
};

/* The subcommand's own flags, then one for each row of the options table. Free the result. */
struct option *launch_flags(const struct option *own, size_t own_count);
void launch_print_flags(void);

/* Sets a row's variable, or complains that the value is not valid. */
bool launch_set(const struct option_row *row, const char *value);

/* Checks the GPUSHIM_ variables and the suppression file, makes paths absolute since the program
 * may change directory, and preloads the library. Complains if it cannot. */
bool launch_prepare(struct options *options);
