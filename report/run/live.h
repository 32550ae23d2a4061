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

/* Adds the process's capture as it is now, or failing that those of its descendants, as
 * for a shell or mpirun. `problem` is NULL, or why one could not be read, for the caller to free.
 */
enum live_outcome live_load(struct model *model, pid_t pid, char **problem);
