/* Keeps the program from giving the device work.
 *
 * A real free or a module load waits for all work of its context, and a kernel may be waiting for
 * the host. So the library makes such a call of its own only after seeing the context idle, and
 * nothing may be submitted between that look and the call. Every call that submits work holds this
 * lock shared. The library takes it exclusively, and never waits for it. */
#pragma once

#include "cache/thread.h"

void submit_lock_init(void);

void submit_lock_shared(struct thread *thread);
bool submit_try_lock_shared(struct thread *thread); /* unlock it after a failure too */
void submit_unlock_shared(struct thread *thread);

/* Fails if any thread is submitting, or waiting to. */
bool submit_try_lock_exclusive(void);
void submit_unlock_exclusive(void);
