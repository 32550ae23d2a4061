/* Starts the library's own threads. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* The thread takes none of the program's signals. */
static inline bool background_create(pthread_t *thread, void *(*run)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

/* The same, for one that nobody waits for. */
static inline bool background_start(void *(*run)(void *))
{
    pthread_t thread;
    return background_create(&thread, run) && pthread_detach(thread) == 0;
}
