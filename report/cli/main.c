#include "base/complain.h"
#include "base/printable.h"
#include "base/util.h"
#include "cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &command_run,           &command_check,  &command_report,          &command_diff,
    &command_top,           &command_doctor, &command_shortage_report, &command_exit_report,
    &command_options_table,
};

bool command_read_environment(struct options *options)
{
    bool sound = true;
    char problem[256];
    options_init(options);
    for (char **entry = environ; *entry; entry++) {
        if (!options_apply(options, *entry, problem, sizeof problem)) {
            complain("%s", problem);
            sound = false;
        }
    }
    return sound;
}

int command_refuse_flag(int result, char **argv)
{
    const char *word = argv[optind - 1];
    if (result == ':')
        return complain("%s needs a value", word);
    if (optopt > 0 && optopt <= '~' && !starts_with(word, "--"))
        return complain("-%c is not a flag: see 'gpushim %s --help'", optopt, argv[0]);
    return complain("%s is not a flag: see 'gpushim %s --help'", word, argv[0]);
}

void command_end_flags(flag_list *flags)
{
    PUSH(*flags, (struct option){"help", no_argument, NULL, 'h'});
    PUSH(*flags, (struct option){0});
}

bool command_parse_count(const char *flag, const char *text, uint64_t least, uint64_t *count)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    *count = number;
    if (end != text && !*end && !errno && number >= (long long)least)
        return true;
    complain("--%s %s is not valid: expected a whole number%s", flag, text,
             least ? " above 0" : "");
    return false;
}

static void print_usage(FILE *out)
{
    fputs("Usage: gpushim COMMAND [ARGUMENT...]\n"
          "\n"
          "Makes an unmodified CUDA program allocate faster, and says which of its lines\n"
          "allocated and which leaked.\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < LENGTH(commands); i++) {
        if (commands[i]->summary)
            fprintf(out, "  %-8s%s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\n"
          "Start with:  gpushim run -- ./app\n"
          "'gpushim COMMAND --help' lists a command's flags; 'gpushim --version' gives the "
          "version.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < LENGTH(commands); i++) {
        if (!strcmp(argv[0], commands[i]->name))
            return commands[i]->run(argc, argv);
    }
    if (*argv[0] == '-')
        return complain("%s is not a command: see 'gpushim --help'", argv[0]);
    return complain("'%s' is not a command; to run a program: gpushim run -- %s", argv[0], argv[0]);
}

int main(int argc, char **argv)
{
    printable_init();
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_REFUSED;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
        puts("gpushim " GPUSHIM_VERSION);
        return 0;
    }
    if (!strcmp(argv[1], "help") && argc > 2)
        return dispatch(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return 0;
    }
    return dispatch(argc - 1, argv + 1);
}
