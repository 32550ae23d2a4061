/* The library's locks. A thread waits only for a lock that comes later in the list below than all
 * that it holds. A build with assertions checks that, and knows which locks this thread holds. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Outermost first. */
enum lock_rank {
    LOCK_LOADER,         /* glibc's. So nothing unwinds or lists modules with one of ours held */
    LOCK_SESSION,        /* entry/session.c */
    LOCK_GOOGLETEST,     /* stack/lang/googletest.c */
    LOCK_CUPTI,          /* cupti/timing.c */
    LOCK_WATCH_LIST,     /* check/watch.h */
    LOCK_CONTEXTS,       /* cache/context.c */
    LOCK_SUBMIT,         /* cache/submit_lock.c */
    LOCK_FENCE,          /* cache/order.c */
    LOCK_CAPTURE_GROWTH, /* record/capture_writer.c */
    LOCK_PRIVATE,        /* guards one file's own data; its holder takes no other lock */
    LOCK_GLOBAL,
    LOCK_RANKS,
};

struct lock {
    enum lock_rank rank;
    pthread_mutex_t mutex;
};

#define LOCK_WITH_RANK(rank)              \
    {                                     \
        (rank), PTHREAD_MUTEX_INITIALIZER \
    }

void lock_take(struct lock *lock);
void lock_release(struct lock *lock);

/* It gives up in time, so it cannot deadlock and may be called in any order. */
bool lock_take_within(struct lock *lock, uint64_t nanoseconds);

/* The global lock guards the pools, the ledger, the stacks and the capture, because a cache hit
 * touches all four. Its holder neither calls the driver nor touches a file, and holds it for tens
 * of nanoseconds, so it is a spin lock: releasing it is a plain store. */
void global_lock(void);
void global_unlock(void);

/* For a signal handler, whose thread may have what the holder is waiting for, such as malloc's
 * lock. */
bool global_lock_within(uint64_t nanoseconds);

/* For the holder: has slow work done on this thread just after it unlocks. */
void global_defer(void (*work)(void));

/* In a forked child, where the holder may be a thread that was not copied. */
void global_reset(void);

/* For locks that are not a struct lock. Without assertions these do nothing. */
void lock_check_order(enum lock_rank rank); /* before a wait for one */
void lock_note_taken(enum lock_rank rank);
void lock_note_released(enum lock_rank rank);
void lock_note_abandoned(void); /* a signal handler has called exit, with any of them held */

/* For assertions only. */
bool lock_held(enum lock_rank rank);
