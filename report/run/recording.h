/* One run of a command whose processes only record, read back into a model. */
#pragma once

#include "model/model.h"
#include "run/workspace.h"

struct recording {
    struct model model; /* for the caller to finish */
    int status;         /* the command's, as wait gives it */
    char *captures;     /* printable shell words that name them; NULL if none are kept */
};

/* Starts from zeros, with signals held and orphans adopted. */
void recording_make(struct recording *recording, char **command, const struct workspace *workspace);
void recording_free(struct recording *recording);
