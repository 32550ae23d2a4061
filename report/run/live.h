/* Finds and reads the captures of running processes, through /proc. It never stops them. */
#pragma once

#include "model/model.h"

#include <sys/types.h>

/* From worst to best. */
enum live_outcome {
    LIVE_GONE,
    LIVE_NO_LIBRARY,
    LIVE_NO_CAPTURE, /* the library is loaded, but has seen no CUDA call */
    LIVE_UNREADABLE,
    LIVE_FOUND,
};

/* Adds the captures of the process and its descendants as they are now, but none that the model
 * has already. `problem` is NULL, or why one could not be read, for the caller to free. */
enum live_outcome live_load(struct model *model, pid_t pid, char **problem);

/* Says why live_load found nothing, for the caller to free. */
char *live_explain(pid_t pid, enum live_outcome outcome, const char *problem);
