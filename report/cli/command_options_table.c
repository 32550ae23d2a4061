/* Prints the table in docs/options.md. */
#include "cli/command.h"

#include <stdio.h>

static int run(int argc, char **argv)
{
    (void)argc, (void)argv;
    puts("| Variable | Flag | Values | Default | Meaning |\n|---|---|---|---|---|");
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        const char *quote = *row->initial ? "`" : "";
        printf("| `%s` | `--%s` | %s | %s%s%s | %s |\n", row->variable, row->flag, row->expects,
               quote, *row->initial ? row->initial : "none", quote, row->help);
    }
    return 0;
}

const struct command command_options_table = {"options-table", NULL, run};
