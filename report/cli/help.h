/* Describes the commands and their flags. A list of commands ends at the first hidden one. */
#pragma once

#include "cli/command.h"

void help_print_overview(FILE *out, const struct command *commands);
void help_print_command(const struct command *command);

/* The tables in docs/options.md. */
void help_print_markdown(const struct command *commands);

/* For packaging/, which makes the man page and the completions of it. */
void help_print_json(const struct command *commands);
