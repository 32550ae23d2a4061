#include "base/complain.h"
#include "base/destination.h"
#include "base/output.h"
#include "base/printable.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "cli/sources.h"
#include "format/diff.h"
#include "model/finish.h"
#include "policy/diff.h"
#include "policy/hunt_compare.h"

#include <unistd.h>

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
    bool ok = !problem;
    if (!ok)
        complain("%s: %s", path, problem);
    free(problem);
    return ok;
}

/* A JSON report leaves the model empty. */
static bool load(struct snapshot *run, struct model *model, char *path,
                 const struct suppressions *rules, const char *output)
{
    if (looks_like_json(path))
        return load_report(run, path, output);
    bool ok = sources_load(model, (char *[]){path, NULL}, &output, 1);
    if (ok) {
        model_finish(model, rules);
        snapshot_take(run, model);
    }
    return ok;
}

static const struct model *compare_digests(struct model models[2], const struct suppressions *rules)
{
    if (!models[0].hunt.digests && !models[1].hunt.digests)
        return NULL;
    hunt_compare(&models[1], &models[0], rules);
    return &models[1];
}

static bool write_diff(const struct snapshot runs[2], const struct model *hunted,
                       const struct arguments *arguments)
{
    char **paths = arguments->operands;
    const char *path = arguments->diff_output;
    struct view view = arguments->view;
    char *old = printable_word(paths[0]), *new = printable_word(paths[1]);
    struct diff diff = {.names = {old, new}, .runs = {&runs[0], &runs[1]}, .hunted = hunted};
    diff_compare(&diff);

    struct output output;
    if (!strcmp(path, "-"))
        format_suit_terminal(&view, STDOUT_FILENO);
    if ((arguments->format ? arguments->format : format_for_file(path)) == &format_json)
        diff_write_json(output_replace(&output, path), &diff, &view);
    else
        diff_write_text(output_replace(&output, path), &diff, &view);
    free(diff.changes.items);
    free(old);
    free(new);
    return output_close(&output);
}

int command_diff(const struct arguments *arguments)
{
    if (arguments->operand_count != 2)
        return complain("diff needs two runs: gpushim diff OLD NEW");
    struct options options;
    struct suppressions rules = {0};
    struct snapshot runs[2] = {0};
    struct model models[2] = {0};
    bool ok = environment_read(&options) && suppressions_require(&rules, options.suppressions) &&
              load(&runs[0], &models[0], arguments->operands[0], &rules, arguments->diff_output) &&
              load(&runs[1], &models[1], arguments->operands[1], &rules, arguments->diff_output) &&
              write_diff(runs, compare_digests(models, &rules), arguments);
    for (size_t i = 0; i < LENGTH(runs); i++) {
        snapshot_free(&runs[i]);
        model_free(&models[i]);
    }
    suppressions_free(&rules);
    return ok ? 0 : STATUS_REFUSED;
}
