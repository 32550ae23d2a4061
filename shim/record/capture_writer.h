/* Writes the capture. Everything here needs the global lock, unless it says otherwise. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>
#include <stddef.h>

/* Valid before capture_open too: what is noted in it early is carried over. */
extern struct capture_header *capture;

/* Maps a new file in `directory`, or one in memory if that is empty or cannot be used. It takes the
 * global lock itself. */
void capture_open(const char *directory, int rank);

/* Returns a zeroed record with its prefix filled in, to be completed and given to capture_commit
 * before the next is asked for. Without room it notes the gap and returns NULL. The last page is
 * kept for `vital` records, so that what did not fit can still be counted. */
void *capture_reserve(enum capture_type type, size_t size, bool vital);
void capture_commit(const void *record);

/* The offset by which other records refer to `record`; 0 for one that is not in the capture. */
uint32_t capture_reference(const void *record);

/* Marks the capture as incomplete. The first takes the global lock itself. */
void capture_note_gap(enum capture_gap gap);
void capture_note_gap_locked(enum capture_gap gap);

/* Whether this very process is recording: a child made by a bare system call has run no fork
 * handler. Needs no lock. */
bool capture_is_ours(void);
