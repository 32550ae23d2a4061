#include "cli/reporter.h"

#include "base/complain.h"
#include "base/destination.h"
#include "base/output.h"
#include "base/printable.h"
#include "format/proposal.h"
#include "policy/baseline.h"
#include "symbols/locate.h"
#include "wording/repository.h"

#include <errno.h>
#include <unistd.h>

static bool load_baseline(struct reporter *reporter, const char *path)
{
    char *problem = baseline_load(&reporter->baseline, path);
    if (problem)
        complain("cannot read the baseline %s: %s%s", path, problem,
                 access(path, F_OK) ? "; --write-baseline makes one" : "");
    reporter->demands.baseline = problem ? NULL : &reporter->baseline;
    free(problem);
    return reporter->demands.baseline;
}

static bool try_paths(const struct arguments *arguments, const char *suppressions)
{
    for (size_t i = 0; i < arguments->outputs.count; i++) {
        const char *path = arguments->outputs.items[i];
        bool is_baseline = destination_is(path, arguments->baseline);
        if (is_baseline || destination_is(path, suppressions))
            return !complain("writing the report to %s would destroy the %s", path,
                             is_baseline ? "baseline" : "suppression file");
        if (!destination_try(path))
            return false;
    }
    return (!arguments->new_baseline || destination_try(arguments->new_baseline)) &&
           (!arguments->new_suppressions || destination_try(arguments->new_suppressions));
}

bool reporter_open(struct reporter *reporter, const struct arguments *arguments,
                   const struct options *options)
{
    const char *suppressions = options->suppressions;
    *reporter = (struct reporter){
        .arguments = arguments, .demands = arguments->demands, .view = arguments->view};
    if (!suppressions_require(&reporter->rules, suppressions) ||
        (arguments->baseline && !load_baseline(reporter, arguments->baseline)) ||
        !try_paths(arguments, suppressions))
        return false;
    if (arguments->debuginfod)
        modules_allow_debuginfod();
    reporter->rules.uncounted_kinds = options->uncounted_kinds;
    reporter->rules.no_builtin = arguments->no_builtin_rules;
    reporter->demands.accept_all = arguments->new_baseline && !arguments->baseline;
    reporter->source_root = repository_root(arguments->source_root);
    if (!reporter->source_root && arguments->source_root)
        return !complain("--source-root %s: %s", arguments->source_root, strerror(errno));
    reporter->view.root = reporter->source_root ? reporter->source_root : "/";
    return true;
}

void reporter_close(struct reporter *reporter)
{
    free(reporter->source_root);
    free(reporter->unwritten);
    suppressions_free(&reporter->rules);
    tallies_free(&reporter->baseline);
    gate_free(&reporter->gate);
}

void reporter_add_unwritten(struct reporter *reporter, const char *what)
{
    char *old = reporter->unwritten;
    reporter->unwritten = printable_take(old ? compose("%s, %s", old, what) : copy(what));
    reporter->view.unwritten = reporter->unwritten;
    free(old);
}

static void write_report(struct reporter *reporter, const struct model *model, const char *path)
{
    const struct format *chosen = reporter->arguments->format;
    const struct format *format = chosen ? chosen : format_for_file(path);
    bool to_stdout = !strcmp(path, "-");
    struct view view = reporter->view;
    struct output output;
    if (to_stdout)
        format_suit_terminal(&view, STDOUT_FILENO);
    /* What a file says must not depend on the order of the files. */
    if (!to_stdout || format != &format_text)
        view.unwritten = NULL;
    format->write(output_replace(&output, path), model, &view);
    if (!output_close(&output))
        reporter_add_unwritten(reporter, to_stdout ? "standard output" : path);
}

/* A run that failed or was cut short would drop old leaks from the file, or let new ones in. */
static bool write_baseline(const struct gate *gate, const char *path)
{
    if (gate->status || gate->command_status)
        return !complain("%s was not written, since the run did not pass", path);
    struct output output;
    baseline_write(output_replace(&output, path), &gate->leaks);
    return output_close(&output);
}

static bool write_suppressions(const struct model *model, const struct view *view, const char *path)
{
    struct suppressions present = {0};
    struct output output;
    if (destination_is_file(path))
        suppressions_load(&present, path);
    proposal_write(output_extend(&output, path), model, view, &present);
    suppressions_free(&present);
    return output_close(&output);
}

void reporter_write(struct reporter *reporter, struct model *model, int command_status)
{
    const struct arguments *arguments = reporter->arguments;
    const path_list *outputs = &arguments->outputs;
    gate_judge(&reporter->gate, model, &reporter->demands, command_status);
    reporter->view.gate = &reporter->gate;

    bool to_stdout = false;
    for (size_t i = 0; i < outputs->count; i++) {
        if (strcmp(outputs->items[i], "-") != 0)
            write_report(reporter, model, outputs->items[i]);
        else
            to_stdout = true;
    }
    if (arguments->new_baseline && !write_baseline(&reporter->gate, arguments->new_baseline))
        reporter_add_unwritten(reporter, arguments->new_baseline);
    if (arguments->new_suppressions &&
        !write_suppressions(model, &reporter->view, arguments->new_suppressions))
        reporter_add_unwritten(reporter, arguments->new_suppressions);
    /* Last, so that its last line can name the files that failed. */
    if (to_stdout)
        write_report(reporter, model, "-");
}

void reporter_write_run(struct reporter *reporter, struct recording *run)
{
    if (run->captures_stranded)
        reporter_add_unwritten(reporter, "the captures");
    else
        reporter->view.captures = run->captures;
    reporter_write(reporter, &run->model, run->status);
}
