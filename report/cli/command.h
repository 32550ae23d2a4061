/* The commands. Each has a file of its own, and a row in main.c. */
#pragma once

#include "cli/flags.h"

struct command {
    const char *name;
    int (*run)(const struct arguments *arguments); /* returns the exit status */
    unsigned bit; /* selects its flags; 0 for a hidden command, which has none of the rest */
    const char *summary, *operands, *description;
};

int command_run(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_compare(const struct arguments *arguments);
int command_report(const struct arguments *arguments);
int command_diff(const struct arguments *arguments);
int command_top(const struct arguments *arguments);
int command_doctor(const struct arguments *arguments);
int command_library(const struct arguments *arguments);
int command_doctor_probe(const struct arguments *arguments);
int command_exit_report(const struct arguments *arguments);
int command_out_of_memory(const struct arguments *arguments);
