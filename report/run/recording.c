#include "run/recording.h"

#include "base/printable.h"
#include "model/merge.h"
#include "run/child.h"
#include "run/orphans.h"
#include "run/strays.h"
#include "symbols/saved.h"

#include <errno.h>

static void load(struct model *model, const struct run_dir *dir)
{
    strings paths = {0};
    if (!capture_list(dir->path, &paths))
        PUSH(model->incomplete_reasons,
             printable_take(compose("cannot read %s: %s", dir->path, strerror(errno))));
    for (size_t i = 0; i < paths.count; i++) {
        struct capture capture;
        char *problem = capture_open(&capture, paths.items[i]);
        if (!problem)
            saved_restore(paths.items[i], &capture, &model->modules);
        if (problem)
            PUSH(model->incomplete_reasons,
                 printable_take(compose("a process left no usable record: %s", problem)));
        else
            model_add(model, &capture);
        if (!problem && dir->move_to && run_dir_has_ended(capture.header))
            saved_write(paths.items[i], &capture, &model->modules);
        free(problem);
        capture_free(&capture);
    }
    strings_free(&paths);
}

bool recording_make(struct recording *recording, char **command, const struct run_dir *dir)
{
    setenv("GPUSHIM_OUTPUT", dir->path, true);
    struct strays *strays = strays_watch(dir->path);
    bool started = child_run(command, &recording->status);
    char *running = orphans_await();
    strays_record(strays);
    if (running)
        PUSH(recording->model.notes, running);
    load(&recording->model, dir);
    recording->captures = dir->move_to ? run_dir_kept_name(dir->move_to) : NULL;
    return started;
}

void recording_free(struct recording *recording)
{
    model_free(&recording->model);
    free(recording->captures);
}
