/* A running program's sites, as they are now. */
#include "base/complain.h"
#include "base/destination.h"
#include "cli/command.h"
#include "format/format.h"
#include "format/text/out_of_memory.h"
#include "format/text/peak.h"
#include "format/text/summary.h"
#include "model/finish.h"
#include "run/live.h"
#include "wording/labels.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum {
    USUAL_ROWS = 20,
    OTHER_LINES = 12, /* at most, above and below the rows */
    COLUMNS = 49,
};

#define ROW "%10s%10s%14s%13s  %s"

struct settings {
    pid_t pid;
    bool once;
    double interval; /* in seconds */
    struct view view;
};

/* One look at the program. */
struct sample {
    struct model model;
    group_list groups;
    struct timespec time;
};

static void print_usage(void)
{
    puts("Usage: gpushim top [FLAG...] PID\n"
         "\n"
         "Shows the sites of a program that is running under the library, most live bytes first,\n"
         "until it ends. A launcher's PID stands for its descendants. Where the output is no\n"
         "terminal, each view follows the last.\n"
         "\n"
         "  --once              Show one view, and exit\n"
         "  --interval SECONDS  Time between views (default: 1)\n"
         "  --top N             Show N rows (default: what fits the terminal, or 20)\n"
         "  --by WHAT           One row for each " GROUPING_NAMES);
}

static bool parse_interval(const char *text, double *seconds)
{
    char *end;
    *seconds = strtod(text, &end);
    if (!*end && *seconds >= 0.01 && *seconds <= 86400)
        return true;
    return !complain("--interval %s is not valid: expected seconds, from 0.01 to 86400", text);
}

static int parse_pid(char **arguments, pid_t *pid)
{
    if (!arguments[0] || arguments[1])
        return complain("top needs one process id: see 'gpushim top --help'");
    char *end;
    long number = strtol(*arguments, &end, 10);
    if (*end || number <= 0 || number > INT_MAX)
        return complain("'%s' is not a process id", *arguments);
    *pid = (pid_t)number;
    return PROCEED;
}

static int parse_flags(int argc, char **argv, struct settings *settings)
{
    static const struct option flags[] = {
        {"once", no_argument, NULL, '1'},      {"interval", required_argument, NULL, 'i'},
        {"top", required_argument, NULL, 't'}, {"by", required_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},      {0},
    };
    bool sound = true;
    for (int flag; sound && (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            print_usage();
            return 0;
        }
        if (flag == '1')
            settings->once = true;
        else if (flag == 'i')
            sound = parse_interval(optarg, &settings->interval);
        else if (flag == 't')
            sound = command_parse_count("top", optarg, 1, &settings->view.top);
        else if (flag == 'b')
            sound = (settings->view.by = grouping_find(optarg)) != NULL;
        else
            return command_refuse_flag(flag, argv);
    }
    return sound ? parse_pid(argv + optind, &settings->pid) : STATUS_REFUSED;
}

static int by_live_bytes(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(b->live.bytes, a->live.bytes);
    if (!order)
        order = COMPARE(b->allocated.blocks, a->allocated.blocks);
    return order ? order : groups_compare_names(a, b);
}

/* The groups of `last` are in the order of their names. */
static const char *rate_of(struct typesetter *ts, const struct group *group,
                           const struct sample *now, const struct sample *last)
{
    if (!last->model.processes.count)
        return "-";
    const struct group *before = last->groups.items
                                     ? bsearch(group, last->groups.items, last->groups.count,
                                               sizeof *group, groups_compare_names)
                                     : NULL;
    uint64_t added = count_less(group->allocated.blocks, before ? before->allocated.blocks : 0);
    double seconds = (double)(now->time.tv_sec - last->time.tv_sec) +
                     (double)(now->time.tv_nsec - last->time.tv_nsec) / 1e9;
    return typeset_number(ts, (uint64_t)fmin(round((double)added / seconds), (double)INT64_MAX));
}

static void print_head(struct typesetter *ts, const char *problem)
{
    const struct model *model = ts->model;
    uint64_t live = 0, held = 0, gaps = 0;
    for (size_t i = 0; i < model->processes.count; i++) {
        count_add(&live, model->processes.items[i].live_bytes);
        count_add(&held, model->processes.items[i].held_bytes);
        gaps |= model->processes.items[i].gaps;
    }
    section_title(ts);
    typeset_field(ts, "", "Now",
                  TEXT(ts, "%s live, %s held; the peak%s is %s live", typeset_size(ts, live),
                       typeset_size(ts, held), model->processes.count > 1 ? " of one process" : "",
                       typeset_size(ts, model->totals.peak_live_bytes)));
    section_timeline(ts);
    section_time(ts);
    section_first_failure(ts);
    if (gaps || problem)
        typeset_field(ts, ts->yellow, "Incomplete",
                      problem ? problem : "not all is being recorded; the report will say why");
}

static size_t rows_that_fit(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row)
        return USUAL_ROWS;
    return size.ws_row > OTHER_LINES ? size.ws_row - OTHER_LINES : 1;
}

static void print_rows(struct typesetter *ts, const struct sample *now, const struct sample *last)
{
    const group_list *list = &now->groups;
    size_t rows = typeset_limit(ts, list->count, rows_that_fit());
    const char **labels = label_groups(ts, ts->view->by, list, rows, LINE_WIDTH - COLUMNS);
    typeset_heading(
        ts, ts->bold,
        TEXT(ts, ROW, "Live", "Blocks", "Allocations", "Per second", ts->view->by->heading));
    for (size_t i = 0; i < rows; i++) {
        const struct group *group = &list->items[i];
        fprintf(ts->out, ROW "\n", typeset_size(ts, group->live.bytes),
                typeset_number(ts, group->live.blocks), typeset_number(ts, group->allocated.blocks),
                rate_of(ts, group, now, last), labels[i]);
    }
    struct amount rest = {0};
    for (size_t i = rows; i < list->count; i++)
        amount_add(&rest, list->items[i].live);
    if (rows < list->count)
        typeset_omit(ts, TEXT(ts, "%s more, with %s", typeset_number(ts, list->count - rows),
                              typeset_amount(ts, rest)));
    free(labels);
}

/* Draws over the last view and changes no mode of the terminal, so any signal may end it. */
static bool show(const struct settings *settings, struct sample *now, const struct sample *last,
                 const char *problem)
{
    model_finish(&now->model, &(struct suppressions){0});
    now->groups = groups_gather(&now->model, settings->view.by);
    SORT(now->groups, by_live_bytes);

    struct destination destination;
    struct typesetter ts;
    const char *terminal = getenv("TERM");
    typeset_open(&ts, destination_open(&destination), &now->model, &settings->view);
    if (!settings->once && isatty(STDOUT_FILENO) && !(terminal && !strcmp(terminal, "dumb")))
        fputs("\033[H\033[J", ts.out);
    else if (last->model.processes.count)
        fputc('\n', ts.out);
    print_head(&ts, problem);
    print_rows(&ts, now, last);
    typeset_close(&ts);
    SORT(now->groups, groups_compare_names);
    return destination_send(&destination, STDOUT_FILENO);
}

static void sample_free(struct sample *sample)
{
    groups_free(&sample->groups);
    model_free(&sample->model);
}

/* Why the first look found nothing. Returns PROCEED, or the exit status. */
static int explain(const struct settings *settings, enum live_outcome outcome, const char *problem)
{
    pid_t pid = settings->pid;
    if (outcome == LIVE_GONE)
        return complain("no process %d is running", pid);
    if (outcome == LIVE_UNREADABLE)
        return complain("%s", problem);
    if (outcome == LIVE_NO_LIBRARY)
        return complain(
            "process %d does not have libgpushim.so loaded: start it with 'gpushim run'", pid);
    complain("process %d has made no CUDA call yet%s", pid, settings->once ? "" : "; waiting");
    return settings->once ? STATUS_REFUSED : PROCEED;
}

/* The same for a later look. A launcher may yet start another program. */
static int explain_loss(pid_t pid, enum live_outcome outcome, bool was_shown)
{
    if (outcome == LIVE_GONE) {
        complain("process %d has ended", pid);
        return 0;
    }
    if (was_shown)
        complain("process %d has no capture to show now; waiting", pid);
    return PROCEED;
}

static void sleep_for(double seconds)
{
    double whole, part = modf(seconds, &whole);
    nanosleep(&(struct timespec){(time_t)whole, (long)(part * 1e9)}, NULL);
}

/* A launcher that has only just started gets a second to start its program. */
static enum live_outcome look(struct sample *sample, pid_t pid, bool patient, char **problem)
{
    for (int tries = patient ? 20 : 0;; tries--) {
        clock_gettime(CLOCK_MONOTONIC, &sample->time);
        enum live_outcome outcome = live_load(&sample->model, pid, problem);
        if (outcome != LIVE_NO_LIBRARY || !tries)
            return outcome;
        sleep_for(0.05);
    }
}

static int watch(const struct settings *settings)
{
    struct sample last = {0};
    int status = PROCEED;
    for (bool first = true; status == PROCEED; first = false) {
        if (!first)
            sleep_for(settings->interval);
        /* Names take long to look up, so they pass from one model to the next. */
        struct sample now = {.model.modules = last.model.modules};
        last.model.modules = NULL;
        char *problem;
        enum live_outcome outcome = look(&now, settings->pid, first && !settings->once, &problem);
        if (outcome != LIVE_FOUND && first)
            status = explain(settings, outcome, problem);
        else if (outcome != LIVE_FOUND)
            status = explain_loss(settings->pid, outcome, last.model.processes.count);
        else if (!show(settings, &now, &last, problem))
            status = complain("cannot write to standard output: %s", strerror(errno));
        else if (settings->once)
            status = 0;
        free(problem);
        sample_free(&last);
        last = now;
    }
    sample_free(&last);
    return status;
}

static int run(int argc, char **argv)
{
    struct settings settings = {
        .interval = 1,
        .view = {.by = &grouping_site, .colour = format_wants_colour(STDOUT_FILENO)}};
    int status = parse_flags(argc, argv, &settings);
    return status == PROCEED ? watch(&settings) : status;
}

const struct command command_top = {"top", "Show a running program's sites, live", run};
