/* Each round runs the command once in every mode, in random order, so that a machine that warms up
 * or gets busy favours none of them. */
#include "base/complain.h"
#include "base/output.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "format/benchmark.h"
#include "run/child.h"
#include "run/framework_pools.h"
#include "run/rerun.h"
#include "run/run_dir.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_DIFFERS = 1
};

struct session {
    struct benchmark benchmark;
    struct rerun rerun;
    struct run_dir dir;
    strings environments[MODES]; /* each ends with NULL */
    int stopped;                 /* the wait status to end with, if the runs were cut short */
};

static void drop_fixed_options(void)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        const char *value = getenv(row->variable);
        if (flags_compare_takes(row))
            continue;
        if (value && *value)
            complain("compare ignores %s", row->variable);
        unsetenv(row->variable);
    }
}

static strings copy_environment(void)
{
    strings list = {0};
    for (char **entry = environ; *entry; entry++)
        PUSH(list, copy(*entry));
    PUSH(list, NULL);
    return list;
}

/* The user's environment without gpushim, and with whatever else it preloads. */
static void make_bare(struct session *session, const strings *given)
{
    strings *bare = &session->environments[MODE_BARE];
    for (char **entry = given->items; *entry; entry++) {
        if (starts_with(*entry, OPTION_PREFIX))
            PUSH(session->benchmark.settings, copy(*entry));
        else if (!starts_with(*entry, "_" OPTION_PREFIX) && !starts_with(*entry, "LD_PRELOAD="))
            PUSH(*bare, copy(*entry));
    }
    const char *preloads = getenv("LD_PRELOAD"), *ours = preloads ? strrchr(preloads, ':') : NULL;
    if (ours)
        PUSH(*bare, compose("LD_PRELOAD=%.*s", (int)(ours - preloads), preloads));
    PUSH(*bare, NULL);
}

/* As `gpushim run --report none` would set them. */
static void make_preloaded(struct session *session)
{
    framework_pools_prepare(session->dir.path, false);
    setenv("GPUSHIM_OUTPUT", session->dir.path, true);
    setenv("GPUSHIM_REPORT", "none", true);
    session->environments[MODE_DEFAULT] = copy_environment();
    flags_set_fast();
    session->environments[MODE_FAST] = copy_environment();
}

static bool remove_captures(const char *directory)
{
    strings paths = {0};
    capture_list(directory, &paths);
    bool found = paths.count;
    for (size_t i = 0; i < paths.count; i++)
        unlink(paths.items[i]);
    strings_free(&paths);
    return found;
}

/* On a terminal each step replaces the last, and is gone before anything else is printed. */
static void run_once(struct session *session, enum benchmark_mode mode, const char *step,
                     struct timed_run *run)
{
    bool redraws = isatty(STDERR_FILENO);
    int width = fprintf(stderr, "gpushim: %s%c", step, redraws ? '\r' : '\n');
    char **own = environ;
    environ = session->environments[mode].items;
    bool ran = rerun_once(&session->rerun, session->dir.path, run);
    environ = own;
    if (redraws && ran)
        fprintf(stderr, "%*s\r", width, "");
    session->benchmark.used_cuda |= remove_captures(session->dir.path);
    session->stopped = ran ? W_EXITCODE(0, child_stop_signal()) : run->status;
}

static void round_free(struct round *round)
{
    for (size_t i = 0; i < MODES; i++)
        rerun_free(&round->runs[i]);
}

static void run_rounds(struct session *session, uint64_t rounds)
{
    /* The first run fills the caches of files and of compiled kernels, so it does not count. */
    struct timed_run first;
    run_once(session, MODE_DEFAULT, "warming up", &first);
    rerun_free(&first);
    if (!session->stopped && !session->benchmark.used_cuda)
        complain("saw no CUDA call from %s", *session->rerun.command);

    unsigned short seed[3] = {(unsigned short)time(NULL), (unsigned short)getpid()};
    double spent = first.seconds;
    for (uint64_t done = 0; done < rounds * MODES && !session->stopped;) {
        struct round round = {0};
        size_t mode = nrand48(seed) % MODES, stride = 1 + nrand48(seed) % (MODES - 1);
        for (size_t i = 0; i < MODES && !session->stopped; i++, mode = (mode + stride) % MODES) {
            double left = spent / (double)(done + 1) * (double)(rounds * MODES - done);
            char *step = compose("run %" PRIu64 " of %" PRIu64 " (%s), about %.0f %s left", ++done,
                                 rounds * MODES, mode_names[mode], left < 120 ? left : left / 60,
                                 left < 120 ? "s" : "min");
            run_once(session, mode, step, &round.runs[mode]);
            spent += round.runs[mode].seconds;
            free(step);
        }
        if (session->stopped)
            round_free(&round);
        else
            PUSH(session->benchmark.rounds, round);
    }
}

static int print_result(const struct benchmark *benchmark)
{
    struct view view = {0};
    struct output output;
    struct typesetter ts;
    format_suit_terminal(&view, STDOUT_FILENO);
    typeset_open(&ts, output_to_fd(&output, STDOUT_FILENO), NULL, &view);
    bool agrees = benchmark_print(&ts, benchmark);
    typeset_close(&ts);
    if (!output_close(&output))
        return complain("cannot write to standard output: %s", strerror(errno));
    return agrees ? 0 : STATUS_DIFFERS;
}

static void session_free(struct session *session)
{
    for (size_t i = 0; i < session->benchmark.rounds.count; i++)
        round_free(&session->benchmark.rounds.items[i]);
    free(session->benchmark.rounds.items);
    strings_free(&session->benchmark.settings);
    for (size_t i = 0; i < MODES; i++)
        strings_free(&session->environments[i]);
    run_dir_close(&session->dir);
}

int command_compare(const struct arguments *arguments)
{
    if (!*arguments->operands)
        return complain("compare needs a command: gpushim compare -- ./app");
    struct session session = {.benchmark.command = arguments->operands};
    struct options options;
    int status = STATUS_REFUSED;
    drop_fixed_options();
    strings given = copy_environment();
    bool ready = environment_prepare(&options) && rerun_open(&session.rerun, arguments->operands);
    child_hold_signals();
    if (ready && run_dir_open_private(&session.dir, "")) {
        make_bare(&session, &given);
        make_preloaded(&session);
        run_rounds(&session, arguments->runs);
    }
    if (WIFSIGNALED(session.stopped))
        complain("stopped after %zu of %" PRIu64 " runs of each kind",
                 session.benchmark.rounds.count, arguments->runs);
    if (session.benchmark.rounds.count)
        status = print_result(&session.benchmark);
    strings_free(&given);
    session_free(&session);
    return session.stopped ? child_exit_like(session.stopped) : status;
}
