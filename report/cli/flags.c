#include "cli/flags.h"

#include "base/complain.h"
#include "symbols/search.h"

#include <errno.h>
#include <getopt.h>

static bool refuse(const struct flag *flag, const char *text)
{
    return !complain("--%s %.80s is not valid: expected %s", flag->name, text, flag->type.expects);
}

static bool is_in_range(const struct flag *flag, double number)
{
    return number >= flag->type.least && (!flag->type.most || number <= flag->type.most);
}

static bool take_switch(const struct flag *flag, const char *text, void *field)
{
    (void)flag, (void)text;
    *(bool *)field = true;
    return true;
}

static bool take_path(const struct flag *flag, const char *text, void *field)
{
    (void)flag;
    *(const char **)field = text;
    return true;
}

static bool take_output(const struct flag *flag, const char *text, void *field)
{
    (void)flag;
    PUSH(*(path_list *)field, text);
    return true;
}

static bool take_count(const struct flag *flag, const char *text, void *field)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    *(uint64_t *)field = number;
    return (!*end && !errno && is_in_range(flag, (double)number)) || refuse(flag, text);
}

static bool take_seconds(const struct flag *flag, const char *text, void *field)
{
    char *end;
    double seconds = *(double *)field = strtod(text, &end);
    return (!*end && is_in_range(flag, seconds)) || refuse(flag, text);
}

static bool take_size(const struct flag *flag, const char *text, void *field)
{
    return options_parse_size(text, field) || refuse(flag, text);
}

static bool take_format(const struct flag *flag, const char *text, void *field)
{
    (void)flag;
    return (*(const struct format **)field = format_find(text)) != NULL;
}

static bool take_diff_format(const struct flag *flag, const char *text, void *field)
{
    if (strcasecmp(text, "text") != 0 && strcasecmp(text, "json") != 0)
        return !complain("'%s' is not a format of diff: expected %s", text, flag->type.expects);
    return take_format(flag, text, field);
}

static bool take_grouping(const struct flag *flag, const char *text, void *field)
{
    (void)flag;
    return (*(const struct grouping **)field = grouping_find(text)) != NULL;
}

static bool take_search_path(const struct flag *flag, const char *text, void *field)
{
    (void)flag, (void)field;
    return search_add(text);
}

static bool take_option(const struct flag *flag, const char *text, void *field)
{
    (void)field;
    struct options scratch;
    return flag->option->parse(&scratch, text) ? !setenv(flag->option->variable, text, true)
                                               : refuse(flag, text);
}

// clang-format off
#define FIELD(name) offsetof(struct arguments, name)
#define SWITCH {.take = take_switch}
#define PATH(placeholder) {placeholder, .take = take_path}
#define OUTPUT {"FILE", .take = take_output}
#define COUNT(bound, words) {"N", "a whole number" words, take_count, .least = (bound)}

static const struct flag table[] = {
    {NULL, 'o', RUN | CHECK, FIELD(outputs), OUTPUT,
     .help = "Also write one report on all processes to FILE. May be repeated"},
    {"output", 'o', REPORT, FIELD(outputs), OUTPUT,
     .help = "Write to FILE, not to standard output. May be repeated"},
    {"output", 'o', DIFF, FIELD(diff_output), PATH("FILE"),
     .help = "Write to FILE, not to standard output"},
    {"format", 0, RUN | CHECK | REPORT, FIELD(format), {"FORMAT", FORMAT_NAMES, .take = take_format},
     .help = "Use this format, whatever FILE's ending. Without -o, write to standard output"},
    {"format", 0, DIFF, FIELD(format), {"FORMAT", "text or json", .take = take_diff_format},
     .help = "Use this format, whatever FILE's ending"},
    {"all", 0, CHECK | REPORT | DIFF, FIELD(view.all), SWITCH,
     .help = "Show every row and frame in the text, with no name cut"},
    {"top", 0, CHECK | REPORT | DIFF | TOP, FIELD(view.top), COUNT(1, " above 0"),
     .help = "Show N rows in each list, not what fits one screen"},
    {"by", 0, CHECK | REPORT | TOP, FIELD(view.by), {"WHAT", GROUPING_NAMES, .take = take_grouping},
     .help = "Group memory in use by WHAT"},
    {"once", 0, TOP, FIELD(once), SWITCH,
     .help = "Show the table once, and exit"},
    {"interval", 0, TOP, FIELD(interval),
     {"SECONDS", "seconds from 0.01 to 86400", take_seconds, 0.01, 86400},
     .help = "Time between updates", .initial = "1"},
    {"runs", 0, COMPARE_RUNS, FIELD(runs), {"N", "a whole number from 2 to 1000", take_count, 2, 1000},
     .help = "Run it N times in each way. It takes 5 to tell a difference from noise", .initial = "10"},
    /* A cold driver with eight GPUs can take 30 s to start. */
    {"timeout", 0, DOCTOR, FIELD(timeout),
     {"SECONDS", "a whole number from 1 to 3600", take_count, 1, 3600},
     .help = "Give up on a driver that hangs for this long", .initial = "60"},

    {"baseline", 0, CHECK | REPORT, FIELD(baseline), PATH("FILE"),
     .help = "Count only the leaks that are new, or larger than in FILE"},
    {"write-baseline", 0, CHECK | REPORT, FIELD(new_baseline), PATH("FILE"),
     .help = "Accept this run's leaks, and list them in FILE"},
    {"write-suppressions", 0, CHECK | REPORT, FIELD(new_suppressions), PATH("FILE"),
     .help = "Add rules to FILE that would suppress this run's leaks"},
    {"no-builtin-rules", 0, CHECK | REPORT, FIELD(no_builtin_rules), SWITCH,
     .help = "Count as leaks what libraries such as cuBLAS keep until exit"},
    {"max-peak", 0, CHECK | REPORT, FIELD(demands.max_peak),
     {"SIZE", "a size such as 512M or 4GiB", .take = take_size},
     .help = "Fail if any one process has more than SIZE allocated at once"},
    {"max-allocations", 0, CHECK | REPORT, FIELD(demands.max_allocations), COUNT(0, ""),
     .help = "Fail if all processes together allocate more than N times"},
    {"max-growth", 0, CHECK | REPORT, FIELD(demands.max_growth),
     {"SIZE", "a size such as 512M or 4GiB", .take = take_size},
     .help = "Fail if what keeps growing adds up to more than SIZE. With 0, fail on any growth"},
    {"allow-incomplete", 0, CHECK | REPORT, FIELD(demands.allow_incomplete), SWITCH,
     .help = "Pass even if a process was not recorded to its end, as after a crash"},
    {"allow-empty", 0, CHECK | REPORT, FIELD(demands.allow_empty), SWITCH,
     .help = "Pass even if no allocation, object or kernel launch was seen"},
    {"per-test", 0, CHECK, FIELD(demands.per_test), SWITCH,
     .help = "Fail if a test's memory, tensors included, is still held after its teardown"},
    {"repeat", 0, CHECK, FIELD(repeat), COUNT(2, " above 1"),
     .help = "Run up to N times with --check digest, and fail if a buffer differs between runs"},

    {"source-root", 0, RUN | CHECK | REPORT, FIELD(source_root), PATH("DIR"),
     .help = "Give paths in JUnit and SARIF relative to DIR, not to the git work tree"},
    {"search-path", 0, CHECK | REPORT | DIFF, 0, {"DIR", .take = take_search_path},
     .help = "Also look in DIR for binaries and debug files. May be repeated"},
    {"debuginfod", 0, CHECK | REPORT, FIELD(debuginfod), SWITCH,
     .help = "Fetch missing debug files from DEBUGINFOD_URLS"},
    {"saved-names", 0, REPORT, FIELD(saved_names), SWITCH,
     .help = "Has no effect: saved names are always used where a binary has changed or gone"},

    {"fast", 0, RUN | CHECK, FIELD(fast), SWITCH,
     .help = "Short for --wait never --fill none --keep-async on"},
    {"no-framework-pools", 0, RUN | CHECK, FIELD(no_framework_pools), SWITCH,
     .help = "Turn off the pools of PyTorch, CuPy, JAX and TensorFlow, to see each array"},
    {"help", 'h', ~0u, FIELD(help), SWITCH,
     .help = "Show the command's help"},
};
// clang-format on

static const struct {
    const char *variable, *value;
} fast[] = {{"GPUSHIM_WAIT", "never"}, {"GPUSHIM_FILL", "none"}, {"GPUSHIM_KEEP_ASYNC", "on"}};

bool flags_compare_takes(const struct option_row *option)
{
    static const char *const others[] = {"output", "report", "leak-exitcode", "leak-kinds",
                                         "suppressions"};
    for (size_t i = 0; i < LENGTH(fast); i++) {
        if (!strcmp(option->variable, fast[i].variable))
            return false;
    }
    for (size_t i = 0; i < LENGTH(others); i++) {
        if (!strcmp(option->flag, others[i]))
            return false;
    }
    return true;
}

static unsigned commands_taking(const struct option_row *option)
{
    if (flags_compare_takes(option))
        return RUN | CHECK | COMPARE_RUNS;
    if (!strcmp(option->flag, "leak-exitcode"))
        return RUN; /* check has exit statuses of its own */
    if (!strcmp(option->flag, "leak-kinds"))
        return RUN | CHECK | REPORT;
    return strcmp(option->flag, "suppressions") ? RUN | CHECK : RUN | CHECK | REPORT | DIFF;
}

flag_list flags_of(unsigned command)
{
    flag_list flags = {0};
    for (size_t i = 0; i < LENGTH(table); i++) {
        if (table[i].commands & command)
            PUSH(flags, table[i]);
    }
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (commands_taking(row) & command)
            PUSH(flags, (struct flag){.name = row->flag,
                                      .type = {row->argument, row->expects, .take = take_option},
                                      .help = row->help,
                                      .initial = *row->initial ? row->initial : NULL,
                                      .option = row});
    }
    return flags;
}

/* What getopt_long returns for a flag: its letter, or else a number above every letter. */
static int code_of(const flag_list *flags, size_t index)
{
    return flags->items[index].letter ? flags->items[index].letter : UCHAR_MAX + 1 + (int)index;
}

/* `word` is "--name" or "--name=value", and getopt_long has matched it to no single flag. */
static void refuse_name(const flag_list *flags, const char *command, const char *word)
{
    int length = (int)strcspn(word, "=");
    char *matches = NULL;
    for (const struct flag *flag = flags->items; flag < flags->items + flags->count; flag++) {
        if (flag->name && !strncmp(flag->name, word + 2, length - 2)) {
            char *old = matches;
            matches = old ? compose("%s or --%s", old, flag->name) : copy(flag->name);
            free(old);
        }
    }
    if (matches)
        complain("%.*s could mean --%s", length, word, matches);
    else
        complain("%.*s is not a flag: see 'gpushim %s --help'", length, word, command);
    free(matches);
}

/* Takes what getopt_long has just returned, or complains. Returns the flag, or NULL. */
static const struct flag *take(struct arguments *arguments, const flag_list *flags, int result,
                               char **argv)
{
    const struct flag *flag = NULL;
    for (size_t i = 0; i < flags->count; i++) {
        if (code_of(flags, i) == (result == '?' || result == ':' ? optopt : result))
            flag = &flags->items[i];
    }
    if (!flag && optopt)
        complain("-%c is not a flag: see 'gpushim %s --help'", optopt, argv[0]);
    else if (!flag)
        refuse_name(flags, argv[0], argv[optind - 1]);
    else if (result == '?')
        complain("--%s takes no value", flag->name);
    else if (result == ':' || (optarg && (!*optarg || !strcmp(optarg, "--"))))
        complain("%s%s needs a value", flag->name ? "--" : "-",
                 flag->name ? flag->name : (char[]){flag->letter, '\0'});
    else if (flag->type.take(flag, optarg, (char *)arguments + flag->field))
        return flag;
    return NULL;
}

void flags_set_fast(void)
{
    for (size_t i = 0; i < LENGTH(fast); i++)
        setenv(fast[i].variable, fast[i].value, true);
}

bool flags_parse(struct arguments *arguments, unsigned command, int argc, char **argv)
{
    *arguments = (struct arguments){
        .diff_output = "-",
        .demands = {.max_peak = NO_BUDGET, .max_allocations = NO_BUDGET, .max_growth = NO_BUDGET}};
    flag_list flags = flags_of(command);
    struct option *names = allocate(flags.count + 1, sizeof *names), *next_name = names;
    char *letters = allocate(2 * flags.count + sizeof "+:", 1);
    char *next_letter = stpcpy(letters, command & TAKES_PROGRAM ? "+:" : ":");
    for (size_t i = 0; i < flags.count; i++) {
        const struct flag *flag = &flags.items[i];
        bool has_value = flag->type.placeholder;
        if (flag->name)
            *next_name++ = (struct option){flag->name, has_value, NULL, code_of(&flags, i)};
        if (flag->letter)
            next_letter = stpcpy(next_letter, (char[]){flag->letter, has_value ? ':' : 0, 0});
        if (flag->initial && !flag->option)
            flag->type.take(flag, flag->initial, (char *)arguments + flag->field);
    }

    bool valid = true, given[LENGTH(fast)] = {0};
    for (int result; valid && !arguments->help &&
                     (result = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        const struct flag *flag = take(arguments, &flags, result, argv);
        valid = flag;
        for (size_t i = 0; flag && flag->option && i < LENGTH(fast); i++)
            given[i] |= !strcmp(flag->option->variable, fast[i].variable);
    }
    /* --fast overrides the variables, but not a flag, whichever comes first. */
    for (size_t i = 0; arguments->fast && i < LENGTH(fast); i++) {
        if (!given[i])
            setenv(fast[i].variable, fast[i].value, true);
    }
    if (!arguments->outputs.count && (arguments->format || command == REPORT))
        PUSH(arguments->outputs, "-");
    arguments->operands = argv + optind;
    arguments->operand_count = argc - optind;
    free(letters);
    free(names);
    free(flags.items);
    return valid;
}
