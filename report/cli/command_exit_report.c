/* What the library runs at exit; see capture_format.h. */
#include "base/complain.h"
#include "cli/command.h"
#include "format/format.h"
#include "model/finish.h"
#include "model/merge.h"
#include "run/run_dir.h"
#include "symbols/saved.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

/* Standard input is only a copy, so the file is found by the name that the library gives it. */
static void save_names(const struct capture *capture, const char *directory, struct model *model)
{
    const struct capture_header *header = capture->header;
    char *path = compose("%s/%s-%" PRIu32 "-%" PRIx64 CAPTURE_SUFFIX, directory, header->host,
                         header->pid, header->start_ns);
    saved_write(path, capture, &model->modules);
    free(path);
}

static int report(const struct capture *capture, const struct options *options)
{
    struct suppressions rules;
    struct model model = {0};
    suppressions_load(&rules, options->suppressions);
    rules.uncounted_kinds = options->uncounted_kinds;
    model_add(&model, capture);
    model_finish(&model, &rules);

    char *kept = run_dir_kept_name(options->output);
    /* The library needs the exit status even if the text cannot be written. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct view view = {.captures = kept};
    if (!format_write(&format_text, STDOUT_FILENO, &model, view) && errno != EPIPE &&
        strcmp(options->report, "stderr") != 0) {
        complain("cannot write the report to %s: %s", options->report, strerror(errno));
        format_write(&format_text, STDERR_FILENO, &model, view);
    }
    if (kept)
        save_names(capture, options->output, &model);
    struct stock counted = stock_only(&model.totals.leaked, ~model.uncounted_kinds);
    int status = stock_any(&counted) ? CAPTURE_EXIT_LEAKS : CAPTURE_EXIT_CLEAN;
    free(kept);
    model_free(&model);
    suppressions_free(&rules);
    return status;
}

int command_exit_report(const struct arguments *arguments)
{
    (void)arguments;
    struct options options;
    char ignored[1]; /* the library has warned of bad variables */
    options_init(&options);
    for (char **entry = environ; *entry; entry++)
        options_apply(&options, *entry, ignored, sizeof ignored);

    struct capture capture;
    char *problem = capture_read(&capture, STDIN_FILENO);
    int status = problem ? complain("standard input: %s", problem) : report(&capture, &options);
    free(problem);
    capture_free(&capture);
    return status;
}
