/* The directory in which one run's processes leave their captures. */
#pragma once

#include "capture/reader.h"

struct run_dir {
    char *path;     /* NULL if there is none that can be written */
    bool temporary; /* ours alone; the user's may hold other runs' captures too */
    uint64_t start_ns;
    const char *move_to; /* the directory that gets the captures in the end; may be NULL */
};

/* Takes the user's directory, or with an empty `output` makes a temporary one. Sets errno if it
 * leaves no path. */
void run_dir_open(struct run_dir *dir, const char *output);

/* Always makes a temporary one, so that no other run's captures can be mistaken for ours, whatever
 * the hosts' clocks say. With an `output` it lies in there. Complains if it cannot. */
bool run_dir_open_private(struct run_dir *dir, const char *output);

/* Moves the captures to `move_to`, and removes a temporary directory with all that is in it. If
 * they cannot be moved, complains, keeps the directory and returns false. */
bool run_dir_close(struct run_dir *dir);

/* Whether a capture in it may be of this run. */
bool run_dir_owns(const struct run_dir *dir, const struct capture_header *header);

/* Whether the process is known to have stopped recording. For one on another host, that is known
 * only if it exited normally. */
bool run_dir_has_ended(const struct capture_header *header);

/* Where captures written to this GPUSHIM_OUTPUT will be after the run, as a printable shell word
 * for the caller to free. NULL if they will be removed. */
char *run_dir_kept_name(const char *output);
