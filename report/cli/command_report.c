#include "base/complain.h"
#include "base/printable.h"
#include "cli/command.h"
#include "cli/request.h"
#include "model/finish.h"
#include "model/inputs.h"

static void print_usage(void)
{
    fputs(
        "Usage: gpushim report [FLAG...] CAPTURE_OR_DIR...\n"
        "\n"
        "Reports on the captures that 'gpushim run --output DIR' or GPUSHIM_OUTPUT=DIR kept.\n"
        "Several are merged by site. Exits 0 once the report is written, whatever it says, and 2\n"
        "otherwise.\n"
        "\n",
        stdout);
    request_print_flags();
    puts("  --saved-names              Use the names saved at the run where a binary has changed\n"
         "  --suppressions FILE        File of leak:PATTERN lines (default: GPUSHIM_SUPPRESSIONS)");
}

static int parse_flags(int argc, char **argv, const struct option *flags, struct request *request,
                       const char **suppressions, bool *recall)
{
    for (int flag; (flag = getopt_long(argc, argv, ":o:h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            print_usage();
            return 0;
        }
        if (flag == 's')
            *suppressions = optarg;
        else if (flag == 'n')
            *recall = true;
        else if (!request_take_flag(request, flag, argv))
            return STATUS_REFUSED;
    }
    if (!request->outputs.count)
        PUSH(request->outputs, "-");
    if (optind == argc)
        return complain("report needs a capture or a directory: see 'gpushim report --help'");
    return PROCEED;
}

static int report(struct request *request, char **inputs, bool recall)
{
    struct model model = {0};
    char *captures = inputs[1] ? copy("CAPTURE...") : printable_word(*inputs);
    request->view.captures = captures;
    bool sound =
        inputs_load(&model, inputs, recall, request->outputs.items, request->outputs.count);
    if (sound) {
        model_finish(&model, &request->rules);
        request_judge(request, &model, 0);
        sound = request_write(request, &model);
    }
    free(captures);
    model_free(&model);
    return sound ? 0 : STATUS_REFUSED;
}

static int run(int argc, char **argv)
{
    flag_list flags = {0};
    PUSH(flags, (struct option){"output", required_argument, NULL, 'o'});
    PUSH(flags, (struct option){"suppressions", required_argument, NULL, 's'});
    PUSH(flags, (struct option){"saved-names", no_argument, NULL, 'n'});
    request_add_flags(&flags);
    command_end_flags(&flags);

    struct options options;
    struct request request;
    const char *suppressions = options.suppressions;
    bool recall = false;
    request_init(&request);
    int status = parse_flags(argc, argv, flags.items, &request, &suppressions, &recall);
    if (status == PROCEED)
        status = command_read_environment(&options) && request_prepare(&request, suppressions)
                     ? report(&request, argv + optind, recall)
                     : STATUS_REFUSED;
    free(flags.items);
    request_free(&request);
    return status;
}

const struct command command_report = {"report", "Report on captures that were kept", run};
