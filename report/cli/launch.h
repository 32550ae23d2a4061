/* The flags and the environment of every subcommand that starts a program under the library. */
#pragma once

#include "cli/command.h"

/* getopt_long returns this or more for the flags below. */
enum {
    LAUNCH_FIRST_FLAG = 256
};

struct launch {
    bool stop_pools;
    uint32_t given; /* a bit for each row of the options table that a flag has named */
};

/* Also one for each row of the options table, but for the flag `except`, which may be NULL. */
void launch_add_flags(flag_list *flags, const char *except);
void launch_print_flags(const char *except);

/* Takes the flag that getopt_long returned, or complains of its value. */
bool launch_take_flag(struct launch *launch, int flag);

/* Checks the GPUSHIM_ variables and the suppression file, makes paths absolute since the program
 * may change directory, and preloads the library. Complains if it cannot. */
bool launch_prepare(struct options *options);
