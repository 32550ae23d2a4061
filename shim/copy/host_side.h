/* The host's half of a staged copy: between the program's memory and a ring of pinned slots. The
 * copy is cut into chunks, and chunk i passes through slot i % RING_SLOTS. One copy at a time. */
#pragma once

#include "copy/copy.h"

enum {
    RING_SLOTS = 16,
    RING_SIZE = 32 << 20, /* a line that is still in a core's cache slows the device's write */
};

struct chunks {
    char *ring;
    size_t size; /* of each but the last; at most a slot's */
    size_t count;
};

static inline char *chunks_slot(const struct chunks *chunks, size_t chunk)
{
    return chunks->ring + chunk % RING_SLOTS * chunks->size;
}

/* `threads` includes the caller. */
void host_side_begin(const struct copy *copy, const struct chunks *chunks, unsigned threads);

/* The slots of that many chunks, from the first, may be filled or emptied. */
void host_side_allow(size_t chunks);

/* The caller does a small part. False if none is ready. */
bool host_side_help(void);

/* How many chunks, from the first, are done. */
size_t host_side_done(void);

/* Stops the other threads, done or not. */
void host_side_end(void);
