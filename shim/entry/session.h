/* The recording of a process, which begins at its first CUDA call. No lock is held on entry. */
#pragma once

#include <stdbool.h>

/* The driver is bound. False in a forked child of a process that used CUDA. */
bool session_begin(void);

/* At exit, for a process that used CUDA without any call reaching us: the report has to say so. */
void session_begin_unseen(void);
