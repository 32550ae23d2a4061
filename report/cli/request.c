#include "cli/request.h"

#include "base/complain.h"
#include "base/destination.h"
#include "cli/command.h"
#include "format/proposal.h"
#include "policy/baseline.h"
#include "symbols/locate.h"
#include "symbols/search.h"
#include "wording/repository.h"

#include <errno.h>
#include <unistd.h>

enum {
    FLAG_FORMAT = 128,
    FLAG_ALL,
    FLAG_TOP,
    FLAG_BY,
    FLAG_NO_BUILTIN_RULES,
    FLAG_WRITE_SUPPRESSIONS,
    FLAG_BASELINE,
    FLAG_WRITE_BASELINE,
    FLAG_MAX_PEAK,
    FLAG_MAX_ALLOCATIONS,
    FLAG_ALLOW_INCOMPLETE,
    FLAG_ALLOW_EMPTY,
    FLAG_SOURCE_ROOT,
    FLAG_SEARCH_PATH,
    FLAG_DEBUGINFOD,
};

static const struct {
    int code;
    const char *name, *argument, *help;
} rows[] = {
    {FLAG_FORMAT, "format", "F", FORMAT_NAMES " (default: by FILE's ending, or text)"},
    {FLAG_ALL, "all", "", "Leave nothing out of the text: every row and frame"},
    {FLAG_TOP, "top", "N", "Show N rows in each list of the text"},
    {FLAG_BY, "by", "WHAT", "Divide the peak by " GROUPING_NAMES},
    {FLAG_BASELINE, "baseline", "FILE", "Count only the leaks that are new or grew since FILE"},
    {FLAG_WRITE_BASELINE, "write-baseline", "FILE",
     "Accept the present leaks, and list them there"},
    {FLAG_WRITE_SUPPRESSIONS, "write-suppressions", "FILE", "Add rules for the present leaks"},
    {FLAG_NO_BUILTIN_RULES, "no-builtin-rules", "",
     "Count what libraries keep on purpose as leaks"},
    {FLAG_MAX_PEAK, "max-peak", "SIZE", "Budget for the live bytes of any one process"},
    {FLAG_MAX_ALLOCATIONS, "max-allocations", "N", "Budget for the allocations of all processes"},
    {FLAG_ALLOW_INCOMPLETE, "allow-incomplete", "", "Pass though a process's record is incomplete"},
    {FLAG_ALLOW_EMPTY, "allow-empty", "", "Pass though no use of CUDA was seen"},
    {FLAG_SOURCE_ROOT, "source-root", "DIR",
     "Top of the paths in junit and sarif (default: the git work tree)"},
    {FLAG_SEARCH_PATH, "search-path", "DIR", "Look there too for binaries and debug files"},
    {FLAG_DEBUGINFOD, "debuginfod", "", "Fetch missing debug files from DEBUGINFOD_URLS"},
};

void request_init(struct request *request)
{
    *request = (struct request){.demands = {.max_peak = NO_BUDGET, .max_allocations = NO_BUDGET}};
}

void request_free(struct request *request)
{
    free(request->outputs.items);
    free(request->found_root);
    suppressions_free(&request->rules);
    tallies_free(&request->baseline);
    gate_free(&request->gate);
}

void request_add_flags(flag_list *flags)
{
    for (size_t i = 0; i < LENGTH(rows); i++)
        PUSH(*flags,
             (struct option){rows[i].name, *rows[i].argument ? required_argument : no_argument,
                             NULL, rows[i].code});
}

void request_print_flags(void)
{
    puts("  -o FILE                    Write the report there; may be repeated");
    for (size_t i = 0; i < LENGTH(rows); i++)
        printf("  --%s %-*s%s\n", rows[i].name, 24 - (int)strlen(rows[i].name), rows[i].argument,
               rows[i].help);
}

static bool take_value(struct request *request, int flag, const char *value)
{
    switch (flag) {
    case 'o':
        PUSH(request->outputs, value);
        return true;
    case FLAG_FORMAT:
        request->format = format_find(value);
        return request->format;
    case FLAG_TOP:
        return command_parse_count("top", value, 1, &request->view.top);
    case FLAG_BY:
        request->view.by = grouping_find(value);
        return request->view.by;
    case FLAG_MAX_ALLOCATIONS:
        return command_parse_count("max-allocations", value, 0, &request->demands.max_allocations);
    case FLAG_MAX_PEAK:
        if (options_parse_size(value, &request->demands.max_peak))
            return true;
        complain("--max-peak %s is not valid: expected a size such as 512M or 4GiB", value);
        return false;
    case FLAG_SEARCH_PATH:
        return search_add(value);
    case FLAG_BASELINE:
        request->baseline_path = value;
        return true;
    case FLAG_WRITE_BASELINE:
        request->new_baseline = value;
        return true;
    case FLAG_WRITE_SUPPRESSIONS:
        request->new_rules = value;
        return true;
    default:
        request->root = value;
        return true;
    }
}

bool request_take_flag(struct request *request, int flag, char **argv)
{
    if (flag == FLAG_ALL)
        request->view.all = true;
    else if (flag == FLAG_NO_BUILTIN_RULES)
        request->no_builtin_rules = true;
    else if (flag == FLAG_ALLOW_INCOMPLETE)
        request->demands.allow_incomplete = true;
    else if (flag == FLAG_ALLOW_EMPTY)
        request->demands.allow_empty = true;
    else if (flag == FLAG_DEBUGINFOD)
        modules_allow_debuginfod();
    else if (flag == ':' || flag == '?')
        return !command_refuse_flag(flag, argv);
    else if (!*optarg || !strcmp(optarg, "--"))
        return !complain("%s needs a value", argv[optind - 1 - (optarg == argv[optind - 1])]);
    else
        return take_value(request, flag, optarg);
    return true;
}

static bool load_baseline(struct request *request)
{
    char *problem = baseline_load(&request->baseline, request->baseline_path);
    if (problem)
        complain("cannot read the baseline %s: %s%s", request->baseline_path, problem,
                 access(request->baseline_path, F_OK) ? "; --write-baseline makes one" : "");
    request->demands.baseline = problem ? NULL : &request->baseline;
    free(problem);
    return request->demands.baseline;
}

static bool try_paths(const struct request *request, const char *suppressions)
{
    for (size_t i = 0; i < request->outputs.count; i++) {
        const char *path = request->outputs.items[i];
        if (destination_is(path, request->baseline_path) || destination_is(path, suppressions))
            return !complain("writing the report to %s would destroy what it is judged by", path);
        if (!destination_try(path))
            return false;
    }
    return (!request->new_baseline || destination_try(request->new_baseline)) &&
           (!request->new_rules || destination_try(request->new_rules));
}

bool request_prepare(struct request *request, const char *suppressions)
{
    if (!suppressions_require(&request->rules, suppressions) ||
        (request->baseline_path && !load_baseline(request)) || !try_paths(request, suppressions))
        return false;
    request->rules.no_builtin = request->no_builtin_rules;
    request->demands.accept_all = request->new_baseline && !request->baseline_path;
    request->found_root = repository_root(request->root);
    if (!request->found_root && request->root)
        return !complain("--source-root %s: %s", request->root, strerror(errno));
    request->view.root = request->found_root ? request->found_root : "/";
    return true;
}

void request_judge(struct request *request, struct model *model, int command_status)
{
    gate_judge(&request->gate, model, &request->demands, command_status);
    request->view.gate = &request->gate;
}

static bool write_report(const struct request *request, const struct model *model, const char *path)
{
    const struct format *format = request->format ? request->format : format_for_file(path);
    struct view view = request->view;
    struct destination destination;
    view.colour = !strcmp(path, "-") && format_wants_colour(STDOUT_FILENO);
    format->write(destination_open(&destination), model, &view);
    return destination_replace(&destination, path);
}

/* A run that failed or was cut short would drop old leaks from the file, or let new ones in. */
static bool write_baseline(const struct request *request)
{
    if (request->gate.status || request->gate.command_status)
        return !complain("%s was not written, since the run did not pass", request->new_baseline);
    struct destination destination;
    baseline_write(destination_open(&destination), &request->gate.leaks);
    return destination_replace(&destination, request->new_baseline);
}

static bool write_rules(const struct request *request, const struct model *model)
{
    struct suppressions present = {0};
    struct destination destination;
    if (destination_is_file(request->new_rules))
        suppressions_load(&present, request->new_rules);
    proposal_write(destination_open(&destination), model, &request->view, &present);
    suppressions_free(&present);
    return destination_extend(&destination, request->new_rules);
}

bool request_write(const struct request *request, const struct model *model)
{
    bool sound = true;
    for (size_t i = 0; i < request->outputs.count; i++)
        sound &= write_report(request, model, request->outputs.items[i]);
    if (request->new_baseline)
        sound &= write_baseline(request);
    if (request->new_rules)
        sound &= write_rules(request, model);
    return sound;
}
