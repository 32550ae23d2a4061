/* Shows a running program's sites, as they are now. */
#include "base/complain.h"
#include "base/output.h"
#include "cli/command.h"
#include "format/text/footprint.h"
#include "format/text/growth.h"
#include "format/text/out_of_memory.h"
#include "format/text/peak.h"
#include "format/text/summary.h"
#include "model/finish.h"
#include "run/live.h"
#include "wording/amounts.h"
#include "wording/labels.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    USUAL_ROWS = 20,
    UNCUT = 1000,
    OTHER_LINES = 14,   /* at most, above and below the rows */
    NUMBERS_WIDTH = 49, /* of ROW, without the label */
    KEEP_WATCHING = -1, /* in place of an exit status */
};

#define ROW "%10s%10s%14s%13s  %s"

/* The program at one moment. */
struct sample {
    struct model model;
    group_list groups;
    struct timespec time;
};

/* A group without memory gets a row for its objects. */
static bool has_row(const struct group *group)
{
    return group->allocated.blocks || group->objects;
}

static struct amount live_in(const struct group *group)
{
    return group->allocated.blocks ? group->live : group->live_objects;
}

static uint64_t made_by(const struct group *group)
{
    return group->allocated.blocks ? group->allocated.blocks : group->objects;
}

static int by_live_bytes(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = COMPARE(live_in(b).bytes, live_in(a).bytes);
    if (!order && !live_in(a).bytes)
        order = COMPARE(live_in(b).blocks, live_in(a).blocks);
    if (!order)
        order = COMPARE(made_by(b), made_by(a));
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
    uint64_t added = count_less(made_by(group), before ? made_by(before) : 0);
    double seconds = (double)(now->time.tv_sec - last->time.tv_sec) +
                     (double)(now->time.tv_nsec - last->time.tv_nsec) / 1e9;
    return typeset_number(ts, (uint64_t)fmin(round((double)added / seconds), (double)INT64_MAX));
}

static void add_live(struct stock *stock, const struct group *group)
{
    for (size_t i = 0; i < group->sites.count; i++)
        stock_add(stock, group->sites.items[i]->kind, group->sites.items[i]->live);
}

static const char *on_objects(struct typesetter *ts, const struct stock *live)
{
    struct stock objects = stock_only(live, kinds_of_class(KIND_OBJECT));
    return stock_any(&objects) ? TEXT(ts, "%s live", words_stock(ts, &objects)) : "no object live";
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
    struct stock now = {0};
    for (size_t i = 0; i < model->sites.count; i++)
        stock_add(&now, model->sites.items[i]->kind, model->sites.items[i]->live);
    if (now.objects.blocks)
        typeset_field(ts, "", "Objects", on_objects(ts, &now));
    section_footprint(ts);
    section_timeline(ts);
    section_time(ts);
    section_first_failure(ts);
    section_largest_growth(ts);
    if (gaps || problem)
        typeset_field(ts, ts->yellow, "Incomplete",
                      problem ? problem : "not all is being recorded; the report will say why");
}

static size_t lines_for_rows(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row)
        return USUAL_ROWS;
    return MAX(size.ws_row - OTHER_LINES, 1);
}

static void print_rows(struct typesetter *ts, const struct sample *now, const struct sample *last)
{
    const group_list *list = &now->groups;
    size_t lines = lines_for_rows(), rows = typeset_limit(ts, list->count, lines);
    const char **labels =
        label_groups(ts, ts->view->by, list, rows, typeset_room(ts, NUMBERS_WIDTH));
    typeset_heading(
        ts, ts->bold,
        TEXT(ts, ROW, "Live", "Blocks", "Allocations", "Per second", ts->view->by->heading));
    for (size_t i = 0; i < rows; i++) {
        const struct group *group = &list->items[i];
        struct amount live = live_in(group);
        const char *label = labels[i];
        struct stock objects = {0};
        add_live(&objects, group);
        if (group->objects)
            label = TEXT(ts, "%s (%s)", label, on_objects(ts, &objects));
        size_t used = typeset_row(
            ts,
            TEXT(ts, ROW,
                 live.bytes || group->allocated.blocks ? typeset_size(ts, live.bytes) : "-",
                 typeset_number(ts, live.blocks), typeset_number(ts, made_by(group)),
                 rate_of(ts, group, now, last), ""),
            label);
        lines = count_less(lines, used);
        if (!lines && !ts->view->top) /* wrapped labels have filled the terminal */
            rows = i + 1;
    }
    struct stock rest = {0};
    for (size_t i = rows; i < list->count; i++)
        add_live(&rest, &list->items[i]);
    if (rows < list->count)
        typeset_omit(ts, TEXT(ts, "%s more, with %s", typeset_number(ts, list->count - rows),
                              words_stock(ts, &rest)));
    free(labels);
}

/* Draws over the last table. It changes no mode of the terminal, so a signal needs no clean-up. */
static bool show(const struct arguments *arguments, struct sample *now, const struct sample *last,
                 const char *problem)
{
    struct view view = arguments->view;
    view.by = view.by ? view.by : &grouping_look;
    format_suit_terminal(&view, STDOUT_FILENO);
    view.width = view.width ? view.width : UNCUT; /* in a pipe, one line for each row */
    model_finish(&now->model, &(struct suppressions){0});
    now->groups = groups_gather(&now->model, view.by);
    groups_keep(&now->groups, has_row);
    SORT(now->groups, by_live_bytes);

    struct output output;
    struct typesetter ts;
    const char *terminal = getenv("TERM");
    typeset_open(&ts, output_to_fd(&output, STDOUT_FILENO), &now->model, &view);
    if (!arguments->once && isatty(STDOUT_FILENO) && !(terminal && !strcmp(terminal, "dumb")))
        fputs("\033[H\033[J", ts.out);
    else if (last->model.processes.count)
        fputc('\n', ts.out);
    print_head(&ts, problem);
    print_rows(&ts, now, last);
    typeset_close(&ts);
    SORT(now->groups, groups_compare_names);
    return output_close(&output);
}

static void sample_free(struct sample *sample)
{
    groups_free(&sample->groups);
    model_free(&sample->model);
}

/* Says why the first sample is empty. Returns KEEP_WATCHING, or the exit status. */
static int explain(pid_t pid, bool once, enum live_outcome outcome, const char *problem)
{
    bool waits = outcome == LIVE_NO_CAPTURE && !once;
    char *text = live_explain(pid, outcome, problem);
    complain("%s%s", text, waits ? "; waiting" : "");
    free(text);
    return waits ? KEEP_WATCHING : STATUS_REFUSED;
}

/* The same for a later sample. A shell or mpirun may yet start another program. */
static int explain_loss(pid_t pid, enum live_outcome outcome, bool was_shown)
{
    if (outcome == LIVE_GONE) {
        complain("process %d has ended", pid);
        return 0;
    }
    if (was_shown)
        complain("process %d has no capture to show now; waiting", pid);
    return KEEP_WATCHING;
}

static void sleep_for(double seconds)
{
    double whole, part = modf(seconds, &whole);
    nanosleep(&(struct timespec){(time_t)whole, (long)(part * 1e9)}, NULL);
}

/* With `retry`, a shell or mpirun that has only just started gets a second to start its program. */
static enum live_outcome take_sample(struct sample *sample, pid_t pid, bool retry, char **problem)
{
    for (int tries = retry ? 20 : 0;; tries--) {
        clock_gettime(CLOCK_MONOTONIC, &sample->time);
        enum live_outcome outcome = live_load(&sample->model, pid, problem);
        if (outcome != LIVE_NO_LIBRARY || !tries)
            return outcome;
        sleep_for(0.05);
    }
}

static int watch(const struct arguments *arguments, pid_t pid)
{
    struct sample last = {0};
    int status = KEEP_WATCHING;
    for (bool first = true; status == KEEP_WATCHING; first = false) {
        if (!first)
            sleep_for(arguments->interval);
        /* Names take long to look up, so they pass from one model to the next. */
        struct sample now = {.model.modules = last.model.modules};
        last.model.modules = NULL;
        char *problem;
        enum live_outcome outcome = take_sample(&now, pid, first && !arguments->once, &problem);
        if (outcome != LIVE_FOUND && first)
            status = explain(pid, arguments->once, outcome, problem);
        else if (outcome != LIVE_FOUND)
            status = explain_loss(pid, outcome, last.model.processes.count);
        else if (!show(arguments, &now, &last, problem))
            status = complain("cannot write to standard output: %s", strerror(errno));
        else if (arguments->once)
            status = 0;
        free(problem);
        sample_free(&last);
        last = now;
    }
    sample_free(&last);
    return status;
}

int command_top(const struct arguments *arguments)
{
    if (arguments->operand_count != 1)
        return complain("top needs one process id: see 'gpushim top --help'");
    char *end;
    long pid = strtol(*arguments->operands, &end, 10);
    if (*end || pid <= 0 || pid > INT_MAX)
        return complain("'%s' is not a process id", *arguments->operands);
    return watch(arguments, (pid_t)pid);
}
