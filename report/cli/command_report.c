#include "base/complain.h"
#include "base/printable.h"
#include "cli/command.h"
#include "cli/environment.h"
#include "cli/reporter.h"
#include "cli/sources.h"
#include "model/finish.h"

int command_report(const struct arguments *arguments)
{
    char **inputs = arguments->operands;
    struct options options;
    if (!*inputs)
        return complain("report needs a capture or a directory: see 'gpushim report --help'");
    if (!environment_read(&options))
        return STATUS_REFUSED;

    struct reporter reporter;
    struct model model = {0};
    char *captures = inputs[1] ? copy("CAPTURE...") : printable_word(*inputs);
    bool loaded = reporter_open(&reporter, arguments, &options) &&
                  sources_load(&model, inputs, arguments->outputs.items, arguments->outputs.count);
    if (loaded) {
        reporter.view.captures = captures;
        model_finish(&model, &reporter.rules);
        reporter_write(&reporter, &model, 0);
    }
    int status = loaded && !reporter.unwritten ? 0 : STATUS_REFUSED;
    free(captures);
    model_free(&model);
    reporter_close(&reporter);
    return status;
}
