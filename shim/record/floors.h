/* The program's progress, and the levels that each site has never gone back below. The tool judges
 * from them whether a site grows. All but floors_note_launch need the global lock. */
#pragma once

#include "base/hints.h"
#include "shared/capture_format.h"

#include <stdbool.h>

extern struct floors_state {
    struct capture_progress *progress; /* never NULL */
    bool freed;                        /* since the last allocation */
} floors;

void floors_open(void);

/* The site has reached a new peak, so it may be worth a record. */
void floors_follow(struct capture_site *site);

void floors_update(const struct capture_site *site);

/* Call it before the site counts the allocation. A site is lowest just then, and what the program
 * releases after its last allocation, as at exit, is left out. */
static inline void floors_note_allocation(const struct capture_site *site)
{
    floors.progress->turns += floors.freed;
    floors.freed = false;
    if (SELDOM(site->floors))
        floors_update(site);
}

static inline void floors_note_free(void)
{
    floors.freed = true;
}

/* `number` counts one thread's launches of one kernel. Later ones are added in batches, so that
 * threads do not fight over the counter. */
static inline void floors_note_launch(uint64_t number)
{
    enum {
        SINGLY = 2048,
        BATCH = 32,
    };
    if (SELDOM(number < SINGLY || number % BATCH == 0))
        __atomic_fetch_add(&floors.progress->launches, number < SINGLY ? 1 : BATCH,
                           __ATOMIC_RELAXED);
}
