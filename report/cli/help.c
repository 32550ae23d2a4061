#include "cli/help.h"

#include <jansson.h>

enum {
    HELP_WIDTH = 100,
    HELP_COLUMN = 30, /* where a flag's text starts */
};

/* Prints `text` in lines that start at `indent`. The cursor is there already. */
static void print_wrapped(const char *text, int indent)
{
    for (size_t room = HELP_WIDTH - indent; strlen(text) > room;) {
        const char *space = memrchr(text, ' ', room + 1);
        if (!space)
            break;
        printf("%.*s\n%*s", (int)(space - text), text, indent, "");
        text = space + 1;
    }
    puts(text);
}

/* "-o, --output FILE" */
static char *spell(const struct flag *flag)
{
    const char *value = flag->type.placeholder;
    return compose("%s%s%s%s%s%s", flag->letter ? (char[]){'-', flag->letter, '\0'} : "",
                   flag->letter && flag->name ? ", " : "", flag->name ? "--" : "",
                   flag->name ? flag->name : "", value ? " " : "", value ? value : "");
}

/* The help, and what the spelling leaves unsaid. */
static char *explain(const struct flag *flag)
{
    const struct flag_type *type = &flag->type;
    bool has_choices = !flag->option && type->expects && strstr(type->expects, " or ");
    return compose("%s%s%s%s%s", flag->help, has_choices ? ". Takes " : "",
                   has_choices ? type->expects : "", flag->initial ? ". Default: " : "",
                   flag->initial ? flag->initial : "");
}

void help_print_overview(FILE *out, const struct command *commands)
{
    fputs("Usage: gpushim COMMAND [ARGUMENT...]\n"
          "\n"
          "Makes an unmodified CUDA program allocate faster, and says which of its lines\n"
          "allocated and which leaked.\n"
          "\n"
          "Commands:\n",
          out);
    for (const struct command *command = commands; command->bit; command++)
        fprintf(out, "  %-9s%s\n", command->name, command->summary);
    fputs("\n"
          "Start with:  gpushim run -- ./app\n"
          "'gpushim COMMAND --help' lists a command's flags; 'gpushim --version' gives the "
          "version.\n",
          out);
}

void help_print_command(const struct command *command)
{
    printf("Usage: gpushim %s [FLAG...]%s%s\n\n", command->name, *command->operands ? " " : "",
           command->operands);
    print_wrapped(command->description, 0);
    putchar('\n');
    flag_list flags = flags_of(command->bit);
    for (const struct flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        char *spelling = spell(flag), *text = explain(flag);
        if (flag->option && !flag[-1].option)
            puts("\nThe library's options. A flag overrides its variable:");
        if (flag->option)
            printf("  %-*s%s\n%*s", HELP_COLUMN - 2, spelling, flag->option->variable, HELP_COLUMN,
                   "");
        else
            printf("  %-*s", HELP_COLUMN - 2, spelling);
        print_wrapped(text, HELP_COLUMN);
        free(spelling);
        free(text);
    }
    free(flags.items);
}

/* A flag is explained once: among the library's options, or under the first command that has it. */
static void print_markdown_of(const struct command *command, unsigned earlier)
{
    printf("\n## gpushim %s\n\n```\ngpushim %s [FLAG...]%s%s\n```\n\n", command->name,
           command->name, *command->operands ? " " : "", command->operands);
    print_wrapped(command->description, 0);
    puts("\n| Flag | Meaning |\n|---|---|");
    flag_list flags = flags_of(command->bit);
    for (const struct flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        char *spelling = spell(flag), *text = explain(flag);
        if (!flag->option && !(flag->commands & earlier))
            printf("| `%s` | %s |\n", spelling, text);
        free(spelling);
        free(text);
    }
    const char *separator = "| ";
    for (const struct flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        if (!flag->option && !(flag->commands & earlier))
            continue;
        if (flag->name)
            printf("%s`--%s`", separator, flag->name);
        else
            printf("%s`-%c`", separator, flag->letter);
        separator = ", ";
    }
    if (*separator == ',')
        puts(" | As above |");
    free(flags.items);
}

void help_print_markdown(const struct command *commands)
{
    puts("| Variable | Flag | Values | Default | Meaning |\n|---|---|---|---|---|");
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        const char *quote = *row->initial ? "`" : "";
        printf("| `%s` | `--%s` | %s | %s%s%s | %s |\n", row->variable, row->flag, row->expects,
               quote, *row->initial ? row->initial : "none", quote, row->help);
    }
    unsigned earlier = 0;
    for (const struct command *command = commands; command->bit; earlier |= command++->bit)
        print_markdown_of(command, earlier);
}

static json_t *json_of_flags(unsigned command)
{
    json_t *list = json_array();
    flag_list flags = flags_of(command);
    for (const struct flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        char *text = explain(flag);
        json_array_append_new(list, json_pack("{ss* ss ss* ss* ss ss*}", "long", flag->name,
                                              "letter", (char[]){flag->letter, '\0'}, "placeholder",
                                              flag->type.placeholder, "expects", flag->type.expects,
                                              "text", text, "variable",
                                              flag->option ? flag->option->variable : NULL));
        free(text);
    }
    free(flags.items);
    return list;
}

void help_print_json(const struct command *commands)
{
    json_t *list = json_array();
    for (const struct command *command = commands; command->bit; command++)
        json_array_append_new(list,
                              json_pack("{ss ss ss ss sb so}", "name", command->name, "summary",
                                        command->summary, "operands", command->operands,
                                        "description", command->description, "takes_program",
                                        (command->bit & TAKES_PROGRAM) != 0, "flags",
                                        json_of_flags(command->bit)));
    json_dumpf(list, stdout, 0);
    json_decref(list);
}
