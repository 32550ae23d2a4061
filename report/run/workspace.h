/* The directory in which one run's processes leave their captures. */
#pragma once

#include "capture/reader.h"

struct workspace {
    char *path;     /* NULL if there is none that can be written */
    bool temporary; /* ours alone; the user's may hold other runs' captures too */
    uint64_t start_ns;
    const char *heir; /* the directory that gets the captures in the end; may be NULL */
};

/* Takes the user's directory, or with an empty `output` makes a temporary one. */
void workspace_open(struct workspace *workspace, const char *output);

/* Always makes a temporary one, so that no other run's captures can be taken for ours, whatever the
 * hosts' clocks say. With an `output` it lies in there. Complains if it cannot. */
bool workspace_open_private(struct workspace *workspace, const char *output);

/* Removes a temporary directory with all that is in it. */
void workspace_close(struct workspace *workspace);

/* Whether a capture in it may be of this run. */
bool workspace_owns(const struct workspace *workspace, const struct capture_header *header);

/* Whether the process is known to have stopped recording: of another host's, only an exit tells. */
bool workspace_has_ended(const struct capture_header *header);

/* Whether this value of GPUSHIM_OUTPUT names a directory that will outlast the run. */
bool workspace_is_kept(const char *output);
