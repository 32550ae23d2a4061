#include "run/recording.h"

#include "base/printable.h"
#include "model/merge.h"
#include "run/child.h"
#include "run/orphans.h"
#include "symbols/saved.h"

#include <errno.h>

static void load(struct model *model, const struct workspace *workspace)
{
    strings paths = {0};
    if (!capture_list(workspace->path, &paths))
        PUSH(model->incomplete_reasons,
             printable_take(compose("cannot read %s: %s", workspace->path, strerror(errno))));
    for (size_t i = 0; i < paths.count; i++) {
        struct capture capture;
        char *problem = capture_open(&capture, paths.items[i]);
        if (problem)
            PUSH(model->incomplete_reasons,
                 printable_take(compose("a process left no usable record: %s", problem)));
        else
            model_add(model, &capture);
        if (!problem && workspace->heir && workspace_has_ended(capture.header))
            saved_write(paths.items[i], &capture, &model->modules);
        free(problem);
        capture_free(&capture);
    }
    strings_free(&paths);
}

void recording_make(struct recording *recording, char **command, const struct workspace *workspace)
{
    setenv("GPUSHIM_OUTPUT", workspace->path, true);
    setenv("GPUSHIM_REPORT", "none", true);
    unsetenv("GPUSHIM_LEAK_EXITCODE");
    child_run(command, &recording->status);
    char *running = orphans_await();
    if (running)
        PUSH(recording->model.notes, running);
    load(&recording->model, workspace);
    if (workspace->heir && workspace_is_kept(workspace->heir))
        recording->captures = printable_word(workspace->heir);
}

void recording_free(struct recording *recording)
{
    model_free(&recording->model);
    free(recording->captures);
}
