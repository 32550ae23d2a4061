/* Writes the capture. Everything here needs the books, unless it says otherwise. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>
#include <stddef.h>

/* Valid before capture_open too: what is noted in it early is carried over. */
extern struct capture_header *capture;

/* Maps a new file in `directory`, or plain memory if that is empty or cannot be used. It takes the
 * books itself. */
void capture_open(const char *directory, int rank);

/* Returns a zeroed record with its prefix filled in, to be completed and given to capture_commit
 * before the next is asked for. Without room it notes the gap and returns NULL. The last page is
 * kept for `vital` records, so that what did not fit can still be counted. */
void *capture_reserve(enum capture_type type, size_t size, bool vital);
void capture_commit(const void *record);

/* The offset by which other records refer to `record`; 0 for one that is not in the capture. */
uint32_t capture_reference(const void *record);

/* These take the books themselves. */
void capture_note_gap(enum capture_gap gap);
