#include "base/complain.h"
#include "base/destination.h"
#include "base/printable.h"
#include "cli/command.h"
#include "format/diff.h"
#include "format/format.h"
#include "model/finish.h"
#include "model/inputs.h"
#include "policy/diff.h"
#include "policy/hunt_compare.h"
#include "symbols/search.h"

#include <unistd.h>

static const char usage[] =
    "Usage: gpushim diff [FLAG...] OLD NEW\n"
    "\n"
    "Shows by site what changed between two runs, also across a rebuild. Each is a capture, a\n"
    "directory of them, or a JSON report. Exits 0 once the diff is written, and 2 otherwise.\n"
    "For captures made with GPUSHIM_CHECK=digest, also names the first buffer that differs.\n"
    "\n"
    "  --format text|json    For people (the default) or for programs\n"
    "  -o, --output FILE     Write there, not to standard output\n"
    "  --all                 Show every site that changed, with no name cut\n"
    "  --top N               Show the N largest changes\n"
    "  --suppressions FILE   Rules for the captures' leaks (default: GPUSHIM_SUPPRESSIONS)\n"
    "  --search-path DIR     Look there too for binaries and debug files\n";

struct wishes {
    const struct format *format;
    const char *output, *suppressions;
    struct view view;
};

static int parse_flags(int argc, char **argv, struct wishes *wishes)
{
    static const struct option flags[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"all", no_argument, NULL, 'a'},
        {"top", required_argument, NULL, 't'},
        {"suppressions", required_argument, NULL, 's'},
        {"search-path", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":o:h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'f':
            wishes->format = strcasecmp(optarg, "json") ? &format_text : &format_json;
            if (strcasecmp(optarg, wishes->format->name) != 0)
                return complain("'%s' is not a format of diff: expected text or json", optarg);
            break;
        case 'o':
            wishes->output = optarg;
            break;
        case 'a':
            wishes->view.all = true;
            break;
        case 't':
            if (!command_parse_count("top", optarg, 1, &wishes->view.top))
                return STATUS_REFUSED;
            break;
        case 's':
            wishes->suppressions = optarg;
            break;
        case 'p':
            if (!search_add(optarg))
                return STATUS_REFUSED;
            break;
        case 'h':
            fputs(usage, stdout);
            return 0;
        default:
            return command_refuse_flag(flag, argv);
        }
    }
    return optind + 2 == argc ? PROCEED : complain("diff needs two runs: gpushim diff OLD NEW");
}

static bool looks_like_json(const char *path)
{
    FILE *file = destination_is_file(path) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    int first = getc(file);
    fclose(file);
    return first > 0 && strchr("{ \r\n\xef", first);
}

static bool load_report(struct snapshot *run, const char *path, const char *output)
{
    char *problem = destination_is(output, path) ? copy("writing the diff there would destroy it")
                                                 : snapshot_load(run, path);
    if (!problem && run->only_leaks)
        problem = copy("a baseline is not a run: give it to 'gpushim report --baseline'");
    bool sound = !problem;
    if (!sound)
        complain("%s: %s", path, problem);
    free(problem);
    return sound;
}

/* A JSON report leaves the model empty. */
static bool load(struct snapshot *run, struct model *model, char *path,
                 const struct suppressions *rules, const char *output)
{
    if (looks_like_json(path))
        return load_report(run, path, output);
    bool sound = inputs_load(model, (char *[]){path, NULL}, true, &output, 1);
    if (sound) {
        model_finish(model, rules);
        snapshot_take(run, model);
    }
    return sound;
}

static const struct model *compare_digests(struct model models[2], const struct suppressions *rules)
{
    if (!models[0].hunt.digests && !models[1].hunt.digests)
        return NULL;
    hunt_compare(&models[1], &models[0], rules);
    return &models[1];
}

static bool write_diff(const struct snapshot runs[2], const struct model *hunted, char **paths,
                       struct wishes *wishes)
{
    char *old = printable_word(paths[0]), *new = printable_word(paths[1]);
    struct diff diff = {.names = {old, new}, .runs = {&runs[0], &runs[1]}, .hunted = hunted};
    diff_compare(&diff);

    struct destination destination;
    wishes->view.colour = !strcmp(wishes->output, "-") && format_wants_colour(STDOUT_FILENO);
    if ((wishes->format ? wishes->format : format_for_file(wishes->output)) == &format_json)
        diff_write_json(destination_open(&destination), &diff, &wishes->view);
    else
        diff_write_text(destination_open(&destination), &diff, &wishes->view);
    free(diff.changes.items);
    free(old);
    free(new);
    return destination_replace(&destination, wishes->output);
}

static int run(int argc, char **argv)
{
    struct options options;
    struct wishes wishes = {.output = "-", .suppressions = options.suppressions};
    int status = parse_flags(argc, argv, &wishes);
    if (status != PROCEED)
        return status;
    struct suppressions rules = {0};
    struct snapshot runs[2] = {0};
    struct model models[2] = {0};
    bool sound = command_read_environment(&options) &&
                 suppressions_require(&rules, wishes.suppressions) &&
                 load(&runs[0], &models[0], argv[optind], &rules, wishes.output) &&
                 load(&runs[1], &models[1], argv[optind + 1], &rules, wishes.output) &&
                 write_diff(runs, compare_digests(models, &rules), argv + optind, &wishes);
    for (size_t i = 0; i < LENGTH(runs); i++) {
        snapshot_free(&runs[i]);
        model_free(&models[i]);
    }
    suppressions_free(&rules);
    return sound ? 0 : STATUS_REFUSED;
}

const struct command command_diff = {"diff", "Show by site what changed between two runs", run};
