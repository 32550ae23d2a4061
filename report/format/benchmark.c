#include "format/benchmark.h"

#include "base/printable.h"
#include "policy/speedup.h"

#include <sys/param.h>
#include <sys/wait.h>

enum {
    QUOTED_BYTES = 72,
    QUOTED_BEFORE = 40, /* of those, at most, before the first that differs */
};

const char *const mode_names[MODES] = {"bare", "default", "--fast"};
static const char *const mode_words[MODES] = {"bare", "by default", "with --fast"};
static const char *const stream_names[] = {"standard output", "standard error"};

/* An array of one field of a mode's runs, for the caller to free. */
#define COLUMN(benchmark, mode, field)                                            \
    ({                                                                            \
        __auto_type column = (__typeof__((struct timed_run){0}.field) *)allocate( \
            (benchmark)->rounds.count, sizeof((struct timed_run){0}.field));      \
        for (size_t round = 0; round < (benchmark)->rounds.count; round++)        \
            column[round] = (benchmark)->rounds.items[round].runs[mode].field;    \
        column;                                                                   \
    })

static void print_head(struct typesetter *ts, const struct benchmark *benchmark)
{
    const char *command = "", *settings = "";
    for (char **word = benchmark->command; *word; word++)
        command = TEXT(ts, "%s %s", command, typeset_keep(ts, printable_word(*word)));
    fprintf(ts->out, "%sgpushim compare:%s%s\n\n", ts->bold,
            typeset_fit(ts, command, QUOTED_BYTES, QUOTED_BEFORE), ts->plain);
    typeset_field(ts, "", "Runs",
                  TEXT(ts, "%s of each kind, in shuffled order; the times include no exit report",
                       typeset_number(ts, benchmark->rounds.count)));
    for (size_t i = 0; i < benchmark->settings.count; i++)
        settings =
            TEXT(ts, "%s %s", settings, typeset_keep(ts, printable(benchmark->settings.items[i])));
    if (*settings)
        typeset_field(ts, "", "Settings", settings + 1);
}

static void print_times(struct typesetter *ts, const struct benchmark *benchmark)
{
    size_t count = benchmark->rounds.count;
    typeset_heading(ts, ts->bold, TEXT(ts, "%21s%12s%12s", "Median", "Fastest", "Slowest"));
    for (enum benchmark_mode mode = 0; mode < MODES; mode++) {
        double *seconds = COLUMN(benchmark, mode, seconds);
        double median = speedup_median(seconds, count);
        fprintf(ts->out, "  %-7s%10.3f s%10.3f s%10.3f s\n", mode_names[mode], median, seconds[0],
                seconds[count - 1]);
        free(seconds);
    }
    fputc('\n', ts->out);
}

static size_t runs_with_status(const struct benchmark *benchmark, enum benchmark_mode mode,
                               int status)
{
    size_t count = 0;
    for (size_t i = 0; i < benchmark->rounds.count; i++)
        count += benchmark->rounds.items[i].runs[mode].status == status;
    return count;
}

/* Whether all its runs ended as the first bare one did. */
static bool ends_alike(const struct benchmark *benchmark, enum benchmark_mode mode)
{
    int status = benchmark->rounds.items->runs[MODE_BARE].status;
    return runs_with_status(benchmark, mode, status) == benchmark->rounds.count;
}

static const char *on_speed(struct typesetter *ts, const struct benchmark *benchmark,
                            enum benchmark_mode mode, enum benchmark_mode base)
{
    const char *name = mode_names[base];
    if (!ends_alike(benchmark, mode) || !ends_alike(benchmark, base))
        return TEXT(ts, "not compared with %s, since the status differs", name);
    if (benchmark->rounds.count < SPEEDUP_LEAST_RUNS)
        return TEXT(ts, "not compared with %s: it takes %d runs to tell a difference from noise",
                    name, SPEEDUP_LEAST_RUNS);
    double *before = COLUMN(benchmark, base, seconds), *after = COLUMN(benchmark, mode, seconds);
    struct speedup gain = speedup_measure(before, after, benchmark->rounds.count);
    free(before);
    free(after);
    if (speedup_is_noise(gain))
        return TEXT(ts, "differs from %s only by noise (%.2f to %.2f times as fast)", name,
                    gain.least, gain.most);
    if (gain.times > 1)
        return TEXT(ts, "faster than %s: %.2f times as fast (%.2f to %.2f)", name, gain.times,
                    gain.least, gain.most);
    return TEXT(ts, "slower than %s: takes %.2f times as long (%.2f to %.2f)", name, 1 / gain.times,
                1 / gain.most, 1 / gain.least);
}

static const char *on_status(struct typesetter *ts, int status)
{
    return WIFSIGNALED(status)
               ? TEXT(ts, "signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)))
               : TEXT(ts, "%d", WEXITSTATUS(status));
}

/* Prints one line of the program's, from about `focus` on. */
static void quote(struct typesetter *ts, const char *label, struct transcript line, size_t focus)
{
    size_t start = count_less(focus, QUOTED_BEFORE);
    size_t end = line.size - (line.size && line.text[line.size - 1] == '\n');
    int length = (int)MIN(count_less(end, start), QUOTED_BYTES);
    const char *text = typeset_keep(ts, printable(TEXT(ts, "%.*s", length, line.text + start)));
    fprintf(ts->out, "%*s%-9s%s%s%s\n", STACK_INDENT, "", label, start ? "..." : "",
            line.size ? text : "(no such line)", start + length < end ? "..." : "");
}

/* The last line on standard error usually says why a run failed. */
static void quote_failure(struct typesetter *ts, const struct benchmark *benchmark,
                          enum benchmark_mode mode)
{
    for (size_t i = 0; i < benchmark->rounds.count; i++) {
        const struct timed_run *run = &benchmark->rounds.items[i].runs[mode];
        struct transcript errors = run->output[1];
        if (!run->status || !errors.size)
            continue;
        const char *newline = memrchr(errors.text, '\n', errors.size - 1);
        size_t start = newline ? (size_t)(newline + 1 - errors.text) : 0;
        quote(ts, mode_names[mode], (struct transcript){errors.text + start, errors.size - start},
              0);
        return;
    }
}

/* "0 in 7 runs and 1 in 3 runs" */
static const char *on_statuses(struct typesetter *ts, const struct benchmark *benchmark,
                               enum benchmark_mode mode)
{
    int *statuses = COLUMN(benchmark, mode, status);
    const char *text = "";
    for (size_t i = 0, first; i < benchmark->rounds.count; i++) {
        for (first = 0; statuses[first] != statuses[i];)
            first++;
        if (first == i)
            text = TEXT(ts, "%s%s%s in %s", text, i ? " and " : "", on_status(ts, statuses[i]),
                        typeset_count(ts, runs_with_status(benchmark, mode, statuses[i]), "run"));
    }
    free(statuses);
    return text;
}

static bool print_status(struct typesetter *ts, const struct benchmark *benchmark)
{
    int status = benchmark->rounds.items->runs[MODE_BARE].status;
    bool steady = ends_alike(benchmark, MODE_BARE);
    if (steady && ends_alike(benchmark, MODE_DEFAULT) && ends_alike(benchmark, MODE_FAST)) {
        typeset_field(ts, status ? ts->red : "", "Status",
                      TEXT(ts, "%s in every run%s", on_status(ts, status),
                           status ? ": the command fails without gpushim too" : ""));
        quote_failure(ts, benchmark, MODE_BARE);
        return !status;
    }
    const char *text = steady ? "differs" : "differs between the bare runs themselves";
    for (enum benchmark_mode mode = 0; mode < MODES; mode++)
        text = TEXT(ts, "%s%s %s, %s", text, mode ? ";" : ":", mode_words[mode],
                    on_statuses(ts, benchmark, mode));
    typeset_field(ts, ts->red, "Status", text);
    for (enum benchmark_mode mode = 0; mode < MODES; mode++)
        quote_failure(ts, benchmark, mode);
    return false;
}

static void print_difference(struct typesetter *ts, const struct transcript_difference *difference,
                             enum benchmark_mode mode, const char *stream, size_t runs)
{
    typeset_field(ts, ts->red, "Output",
                  TEXT(ts, "differs %s, in %zu of %s, at line %s of %s", mode_words[mode],
                       difference->runs, typeset_count(ts, runs, "run"),
                       typeset_number(ts, difference->line), stream));
    struct transcript expected = difference->expected, found = difference->found;
    size_t same = 0;
    while (same < MIN(expected.size, found.size) && expected.text[same] == found.text[same])
        same++;
    quote(ts, mode_names[MODE_BARE], expected, same);
    quote(ts, mode_names[mode], found, same);
}

static bool print_output(struct typesetter *ts, const struct benchmark *benchmark)
{
    size_t runs = benchmark->rounds.count, lines = 0, unsteady = 0;
    bool same = true;
    for (size_t stream = 0; stream < LENGTH(stream_names); stream++) {
        struct transcript *own = COLUMN(benchmark, MODE_BARE, output[stream]);
        struct transcript_difference difference;
        for (enum benchmark_mode mode = MODE_DEFAULT; mode < MODES; mode++) {
            struct transcript *other = COLUMN(benchmark, mode, output[stream]);
            difference = transcript_compare(own, other, runs);
            if (difference.line)
                print_difference(ts, &difference, mode, stream_names[stream], runs);
            same &= !difference.line;
            free(other);
        }
        lines += difference.lines;
        unsteady += difference.unsteady_lines;
        free(own);
    }
    if (unsteady)
        typeset_field(ts, ts->yellow, "Output",
                      TEXT(ts,
                           "the bare runs themselves differ on %s of %s, which %s not compared%s",
                           typeset_number(ts, unsteady), typeset_count(ts, lines, "line"),
                           unsteady == 1 ? "was" : "were",
                           same && unsteady < lines ? "; the rest is the same in every run" : ""));
    else if (same)
        typeset_field(ts, "", "Output",
                      lines ? "the same in every run" : "none, so no result was compared");
    return same;
}

bool benchmark_print(struct typesetter *ts, const struct benchmark *benchmark)
{
    print_head(ts, benchmark);
    print_times(ts, benchmark);
    if (benchmark->used_cuda) {
        typeset_field(ts, "", "Default", on_speed(ts, benchmark, MODE_DEFAULT, MODE_BARE));
        typeset_field(ts, "", "--fast", on_speed(ts, benchmark, MODE_FAST, MODE_BARE));
        typeset_field(ts, "", "", on_speed(ts, benchmark, MODE_FAST, MODE_DEFAULT));
    } else {
        typeset_field(ts, ts->yellow, "Speed",
                      "not compared: gpushim saw no CUDA call, so it had nothing to speed up");
    }
    bool succeeded = print_status(ts, benchmark);
    return print_output(ts, benchmark) && succeeded;
}
