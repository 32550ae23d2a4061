#include "base/complain.h"
#include "base/printable.h"
#include "cli/help.h"
#include "doctor/probe.h"

static int command_options_table(const struct arguments *arguments);
static int command_describe(const struct arguments *arguments);

static const struct command commands[] = {
    {"run", command_run, RUN, "Run a program under the library", "-- COMMAND [ARGUMENT...]",
     "Runs COMMAND with libgpushim.so preloaded, and exits as it does. Each process that uses CUDA "
     "gets a report, even if it crashes."},
    {"check", command_check, CHECK, "Run a program, and fail if it leaks (for CI)",
     "-- COMMAND [ARGUMENT...]",
     "Runs COMMAND and all its children under the library, and passes or fails them together. If "
     "COMMAND fails, exits as it does. Otherwise exits 23 for a leak, a bad free, a kernel's "
     "fault, a bug found by --check or --repeat, or a broken --max limit; 24 if the run was not "
     "recorded whole or used no GPU; 2 if a file could not be written; and else 0."},
    {"compare", command_compare, COMPARE_RUNS, "Measure how much faster a program gets",
     "-- COMMAND [ARGUMENT...]",
     "Times COMMAND without gpushim, with it, and with --fast, in shuffled order after one run to "
     "warm up. Says whether the times differ by more than noise, and whether the status or the "
     "output differs. Each run gets the same standard input. Ctrl-C gives the result so far. Exits "
     "1 if a run failed or the output differs under gpushim, and else 0."},
    {"report", command_report, REPORT, "Report on captures, or on a running program",
     "CAPTURE_OR_DIR_OR_PID...",
     "Reports on captures, the files that 'gpushim run --output DIR' or GPUSHIM_OUTPUT=DIR keeps. "
     "Given a PID, reports on that process and those below it, as they are now. "
     "Several are merged into one report. Exits 0 once it is written, whatever it says, and 2 "
     "otherwise. Flags that pass or fail a run change only the report's verdict."},
    {"diff", command_diff, DIFF, "Show what changed between two runs or two moments", "OLD NEW",
     "Shows which lines hold, leak or allocate more or less in NEW than in OLD, largest growth "
     "first, even after a rebuild. "
     "Each is a capture, a directory of them, a JSON report or the PID of a running program. For "
     "captures made with --check "
     "digest, also names the first buffer that differs. Exits 0 once the diff is written, and 2 "
     "otherwise."},
    {"top", command_top, TOP, "Watch which lines of a running program hold memory", "PID",
     "Shows which lines of a program hold the most GPU memory, until it ends. The program must be "
     "running under the library. The processes below it count too, so PID may be that of a shell, "
     "mpirun or 'gpushim run'."},
    {"doctor", command_doctor, DOCTOR, "Say whether gpushim will work here",
     "[-- COMMAND [ARGUMENT...]]",
     "Says whether gpushim will work here, and what to change. It allocates 2 MiB on the first "
     "GPU, without and with the library. COMMAND's file is read, never run. Exits 0 if gpushim "
     "will work, even with warnings, 1 if it will not, and 2 for a bad flag."},
    {"library", command_library, LIBRARY, "Print the library's path, for LD_PRELOAD", "",
     "Prints the absolute path of the libgpushim.so that 'gpushim run' preloads, as in "
     "LD_PRELOAD=$(gpushim library) ./app. Exits 2 if it is missing, or if LD_PRELOAD cannot hold "
     "its path."},

    /* The library, the doctor and the build run these. */
    {CAPTURE_EXIT_COMMAND, .run = command_exit_report},
    {CAPTURE_OUT_OF_MEMORY_COMMAND, .run = command_out_of_memory},
    {PROBE_COMMAND, .run = command_doctor_probe},
    {"options-table", .run = command_options_table},
    {"describe-commands", .run = command_describe},
};

static int command_options_table(const struct arguments *arguments)
{
    (void)arguments;
    help_print_markdown(commands);
    return 0;
}

static int command_describe(const struct arguments *arguments)
{
    (void)arguments;
    help_print_json(commands);
    return 0;
}

static int execute(const struct command *command, int argc, char **argv)
{
    struct arguments arguments = {0};
    int status = 0;
    if (command->bit && !flags_parse(&arguments, command->bit, argc, argv))
        status = STATUS_REFUSED;
    else if (arguments.help)
        help_print_command(command);
    else
        status = command->run(&arguments);
    free(arguments.outputs.items);
    return status;
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < LENGTH(commands); i++) {
        if (!strcmp(argv[0], commands[i].name))
            return execute(&commands[i], argc, argv);
    }
    if (*argv[0] == '-')
        return complain("%s is not a command: see 'gpushim --help'", argv[0]);
    return complain("'%s' is not a command; to run a program: gpushim run -- %s", argv[0], argv[0]);
}

int main(int argc, char **argv)
{
    printable_init();
    if (argc < 2) {
        help_print_overview(stderr, commands);
        return STATUS_REFUSED;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
        puts("gpushim " GPUSHIM_VERSION);
        return 0;
    }
    if (!strcmp(argv[1], "help") && argc > 2)
        return dispatch(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        help_print_overview(stdout, commands);
        return 0;
    }
    return dispatch(argc - 1, argv + 1);
}
