#include "command.h"
#include "format.h"
#include "printable.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "Usage: gpushim report [FLAG...] CAPTURE_OR_DIR...\n"
    "\n"
    "Reports on the captures that 'gpushim run --output DIR' or GPUSHIM_OUTPUT=DIR kept.\n"
    "Several are merged by site.\n"
    "\n"
    "  --format text|json    For people (the default) or for programs\n"
    "  -o, --output FILE     Write there, not to standard output\n"
    "  --all                 Leave nothing out of the text: every row and frame\n"
    "  --top N               Show N rows in each list of the text\n"
    "  --suppressions FILE   File of leak:PATTERN lines (default: GPUSHIM_SUPPRESSIONS)\n"
    "  --debuginfod          Fetch missing debug files from the servers in DEBUGINFOD_URLS\n"
    "\n"
    "Exits 0 once the report is written, whatever it says, and 2 otherwise.\n";

enum {
    PROCEED = -1
};

struct request {
    const struct format *format;
    const char *output, *suppressions;
    struct view view;
};

static bool parse_top(const char *text, size_t *top)
{
    char *end;
    long number = strtol(text, &end, 10);
    *top = number;
    return !*end && number > 0;
}

/* Returns PROCEED or the exit status. */
static int parse_flags(int argc, char **argv, struct request *request)
{
    static const struct option flags[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"all", no_argument, NULL, 'a'},
        {"top", required_argument, NULL, 't'},
        {"suppressions", required_argument, NULL, 's'},
        {"debuginfod", no_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":o:h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'f':
            request->format = format_find(optarg);
            if (!request->format)
                return STATUS_REFUSED;
            break;
        case 'o':
            request->output = strcmp(optarg, "-") ? optarg : NULL;
            break;
        case 'a':
            request->view.all = true;
            break;
        case 't':
            if (!parse_top(optarg, &request->view.top))
                return complain("--top %s is not valid: expected a whole number above 0", optarg);
            break;
        case 's':
            request->suppressions = optarg;
            break;
        case 'd':
            modules_allow_debuginfod();
            break;
        case 'h':
            fputs(usage, stdout);
            return 0;
        default:
            return command_refuse_flag(flag, argv);
        }
    }
    if (optind == argc)
        return complain("report needs a capture or a directory: see 'gpushim report --help'");
    return PROCEED;
}

static bool expand(const char *argument, strings *paths)
{
    size_t before = paths->count;
    if (capture_list(argument, paths)) {
        if (paths->count == before)
            complain("%s holds no capture (*" CAPTURE_SUFFIX "): did the program use CUDA?",
                     argument);
        return paths->count > before;
    }
    if (errno != ENOTDIR) {
        complain("%s: %s", argument, strerror(errno));
        return false;
    }
    PUSH(*paths, copy(argument));
    return true;
}

typedef VECTOR(struct stat) files;

/* A file that is named twice, say alone and by its directory, counts once. */
static bool is_repeat(files *seen, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return false;
    for (size_t i = 0; i < seen->count; i++) {
        if (seen->items[i].st_ino == status.st_ino && seen->items[i].st_dev == status.st_dev)
            return true;
    }
    PUSH(*seen, status);
    return false;
}

static bool add_capture(struct model *model, const char *path)
{
    struct capture capture;
    char *problem = capture_open(&capture, path);
    bool sound = !problem;
    if (sound)
        model_add(model, &capture);
    else
        complain("%s: %s", path, problem);
    free(problem);
    capture_free(&capture);
    return sound;
}

static bool load(struct model *model, char **arguments, const char *output)
{
    strings paths = {0};
    files seen = {0};
    bool sound = true;
    for (; sound && *arguments; arguments++)
        sound = expand(*arguments, &paths);
    for (size_t i = 0; sound && i < paths.count; i++)
        sound = is_repeat(&seen, paths.items[i]) || add_capture(model, paths.items[i]);
    if (sound && output && is_repeat(&seen, output)) {
        complain("%s is one of the captures: writing the report there would destroy it", output);
        sound = false;
    }
    free(seen.items);
    strings_free(&paths);
    return sound;
}

static int write_report(const struct request *request, const struct model *model)
{
    const char *path = request->output;
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : STDOUT_FILENO;
    if (fd < 0 || !format_write(request->format, fd, model, request->view) || (path && close(fd)))
        return complain("cannot write to %s: %s", path ? path : "standard output", strerror(errno));
    return 0;
}

static int run(int argc, char **argv)
{
    struct options options;
    struct request request = {.format = &format_text, .suppressions = options.suppressions};
    int status = parse_flags(argc, argv, &request);
    if (status != PROCEED)
        return status;
    if (!command_read_environment(&options))
        return STATUS_REFUSED;

    struct suppressions rules;
    struct model model = {0};
    char *captures = optind + 1 == argc ? printable_word(argv[optind]) : copy("CAPTURE...");
    request.view.captures = captures;
    status = STATUS_REFUSED;
    if (suppressions_require(&rules, request.suppressions) &&
        load(&model, argv + optind, request.output)) {
        model_finish(&model, &rules);
        status = write_report(&request, &model);
    }
    free(captures);
    model_free(&model);
    suppressions_free(&rules);
    return status;
}

const struct command command_report = {"report", "Report on captures that were kept", run};
