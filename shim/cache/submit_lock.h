/* Keeps the program from giving the device work. Every call that submits some holds this lock
 * shared. The library takes it in two ways, and never waits long for it.
 *
 * Exclusively. A real free or a module load waits for all work of its context, and a kernel may be
 * waiting for the host. So the library makes such a call of its own only after seeing the context
 * idle, and nothing may be submitted between that look and the call.
 *
 * For one stream. A staged copy is many small ones, and no other work may come between them. */
#pragma once

#include "cache/thread.h"

#include <cuda.h>

void submit_lock_init(void);

/* `stream` is the one that gets the work, or NULL if no copy would stall it. */
void submit_lock_shared(struct thread *thread, CUstream stream);
bool submit_try_lock_shared(struct thread *thread); /* unlock it after a failure too */
void submit_unlock_shared(struct thread *thread);

/* Fails if any thread is submitting, or waiting to. If `patient`, it gives a launch time to end. */
bool submit_try_lock_exclusive(bool patient);

/* For the exclusive holder: from now on only work that a copy on this stream would stall waits. */
void submit_narrow_to(CUstream stream);

void submit_unlock_exclusive(void);

/* Around any copy of the program's, staged or not. */
void submit_begin_copy(struct thread *thread, CUstream stream);
void submit_end_copy(struct thread *thread);

/* Queues a memset on a stream of the program's, unless another thread's copy could stall the call.
 * That copy may be waiting for this thread. */
void submit_clear_unless_stalled(CUstream stream, uint64_t address, size_t size);
