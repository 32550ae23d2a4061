#include "base/complain.h"
#include "cli/command.h"
#include "doctor/checks.h"
#include "doctor/probe.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_SECONDS = 60, /* a cold driver with eight GPUs can take half of that */
    MAX_SECONDS = 3600,
};

static void print_usage(void)
{
    printf(
        "Usage: gpushim doctor [FLAG...] [-- COMMAND [ARGUMENT...]]\n"
        "\n"
        "Says whether gpushim will work here, and what to change. It tries the driver, without\n"
        "and with the library, by allocating 2 MiB on the first GPU. COMMAND's file is read,\n"
        "never run.\n"
        "\n"
        "  --timeout SECONDS     Give up on a driver that hangs for this long (default: %d)\n"
        "\n"
        "Exits 0 if gpushim will work, warnings or not, 1 if it will not, and 2 on a bad flag.\n",
        DEFAULT_SECONDS);
}

static int run(int argc, char **argv)
{
    static const struct option flags[] = {
        {"timeout", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    if (argc == 2 && !strcmp(argv[1], PROBE_FLAG))
        probe_run();

    long seconds = DEFAULT_SECONDS;
    for (int flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            print_usage();
            return 0;
        }
        if (flag != 't')
            return command_refuse_flag(flag, argv);
        char *end;
        seconds = strtol(optarg, &end, 10);
        if (*end || seconds < 1 || seconds > MAX_SECONDS)
            return complain("--timeout '%.80s' is not valid: expected a whole number from 1 to %d",
                            optarg, MAX_SECONDS);
    }

    struct chart chart = {0};
    check_environment(&chart);
    check_machine(&chart, (unsigned)seconds);
    if (optind < argc)
        check_program(&chart, argv[optind]);
    return chart_close(&chart);
}

const struct command command_doctor = {"doctor", "Say whether gpushim will work here", run};
