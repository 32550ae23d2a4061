/* Runs a command, and reads the captures of all its processes into one model. */
#pragma once

#include "model/model.h"
#include "run/run_dir.h"

struct recording {
    struct model model;     /* for the caller to finish */
    int status;             /* the command's, as wait gives it */
    char *captures;         /* printable shell words that name them; NULL if none are kept */
    bool captures_stranded; /* for the caller to set if run_dir_close fails */
};

/* Call child_hold_signals and orphans_adopt first, and pass an empty recording. Returns whether the
 * command could be started. */
bool recording_make(struct recording *recording, char **command, const struct run_dir *dir);
void recording_free(struct recording *recording);
