/* What the library keeps for each thread that has called CUDA. */
#pragma once

#include "record/kernels.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Records are reused and never freed, so the list can be read without a lock. */
struct thread {
    _Alignas(64) atomic_bool submitting; /* submit_lock.c's */
    atomic_bool taken;
    atomic_uint own_calls;       /* odd while the library may make driver calls of its own */
    _Atomic(CUstream) copies_on; /* submit_lock.c's */
    struct kernel_cache kernels; /* stays with the record for its next thread */
    struct thread *next;
};

struct thread *thread_first(void);

/* This thread's record. It is NULL until thread_register has made one, which needs memory. */
struct thread *thread_self(void);
struct thread *thread_register(void);

/* Before and after code that may make driver calls which the program did not ask for. */
void thread_toggle_own_calls(struct thread *thread);

/* Waits until the other threads have left such code, or until the deadline. */
void thread_await_own_calls(uint64_t deadline);
