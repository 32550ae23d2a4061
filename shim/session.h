/* The library's life in a process: load, first CUDA call, fork and exit. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum session_state {
    SESSION_IDLE, /* no CUDA call yet */
    SESSION_STARTING,
    SESSION_RUNNING,
    SESSION_DETACHED, /* forked from a process that used CUDA: every call goes to the driver */
};

extern _Atomic enum session_state session_state;
extern atomic_uint session_forks;

/* Whether calls may take the paths that neither time nor check them. */
extern atomic_bool session_quick;
void session_allow_quick(void);

/* Reads the settings, once. Another library's constructor may need them before ours has run. */
void session_load(void);

/* The driver is bound, and no lock is held. False in a detached process. */
bool session_begin(void);

/* Call it once the driver has served an allocation or a launch. No lock is held. */
void session_watch_exit(void);
