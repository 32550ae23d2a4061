#include "model/inputs.h"

#include "base/complain.h"
#include "base/progress.h"
#include "model/merge.h"
#include "symbols/saved.h"

#include <errno.h>
#include <sys/stat.h>

static bool expand(const char *argument, strings *paths)
{
    size_t before = paths->count;
    if (capture_list(argument, paths)) {
        if (paths->count == before)
            complain("%s holds no capture (*" CAPTURE_SUFFIX "): did the program use CUDA?",
                     argument);
        return paths->count > before;
    }
    if (errno != ENOTDIR) {
        complain("%s: %s", argument, strerror(errno));
        return false;
    }
    PUSH(*paths, copy(argument));
    return true;
}

typedef VECTOR(struct stat) files;

/* A file that is named twice, say alone and by its directory, counts once. */
static bool is_repeat(files *seen, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return false;
    for (size_t i = 0; i < seen->count; i++) {
        if (seen->items[i].st_ino == status.st_ino && seen->items[i].st_dev == status.st_dev)
            return true;
    }
    PUSH(*seen, status);
    return false;
}

static bool add_capture(struct model *model, const char *path)
{
    struct capture capture;
    char *problem = capture_open(&capture, path);
    bool sound = !problem;
    if (sound) {
        saved_restore(path, &capture, &model->modules);
        model_add(model, &capture);
    } else {
        complain("%s: %s", path, problem);
    }
    free(problem);
    capture_free(&capture);
    return sound;
}

bool inputs_load(struct model *model, char **arguments, const char *const *outputs,
                 size_t output_count)
{
    strings paths = {0};
    files seen = {0};
    bool sound = true;
    for (; sound && *arguments; arguments++)
        sound = expand(*arguments, &paths);
    FOR_WITH_PROGRESS (i, paths.count, "reading captures")
        sound = sound && (is_repeat(&seen, paths.items[i]) || add_capture(model, paths.items[i]));
    size_t captures = seen.count;
    for (size_t i = 0; sound && i < output_count; i++, seen.count = captures) {
        sound = !is_repeat(&seen, outputs[i]);
        if (!sound)
            complain("%s is one of the captures: writing the report there would destroy it",
                     outputs[i]);
    }
    free(seen.items);
    strings_free(&paths);
    return sound;
}
