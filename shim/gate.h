/* Knows which threads are inside a hook, and can keep them from giving the device work.
 *
 * A real free or a module load waits for all work of its context, and a kernel may be waiting for
 * the host. So the library makes such a call of its own only after seeing the context idle, and
 * nothing may be submitted between that look and the call. */
#pragma once

#include "hints.h"
#include "kernels.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct thread {
    _Alignas(64) atomic_bool submitting;
    atomic_bool taken;
    /* Odd while the thread may make driver calls that the program did not ask for. */
    atomic_uint errands;
    struct kernel_cache kernels; /* stays with the record for its next thread */
    struct thread *next;
};

extern THREAD_LOCAL struct thread *gate_self;
extern atomic_bool gate_closed;

/* Whether gate_close makes the memory barrier for everyone. A locked instruction next to a launch
 * has to drain the driver's writes to the device, which takes 40 ns. */
extern atomic_bool gate_fences_all;

void gate_start(void);

struct thread *gate_enrol(void);

/* This thread's record, or NULL without memory for one. */
static inline struct thread *gate_thread(void)
{
    return gate_self ? gate_self : gate_enrol();
}

void gate_wait(struct thread *thread);

/* After false too, the thread has to leave. */
static inline bool gate_try(struct thread *thread)
{
    if (SELDOM(!atomic_load_explicit(&gate_fences_all, memory_order_relaxed)))
        atomic_store(&thread->submitting, true);
    else
        atomic_store_explicit(&thread->submitting, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return !SELDOM(atomic_load(&gate_closed));
}

static inline void gate_enter(struct thread *thread)
{
    if (!gate_try(thread))
        gate_wait(thread);
}

static inline void gate_leave(struct thread *thread)
{
    atomic_store_explicit(&thread->submitting, false, memory_order_release);
}

/* Called at the start and at the end of an errand. */
static inline void gate_toggle_errand(struct thread *thread)
{
    unsigned errands = atomic_load_explicit(&thread->errands, memory_order_relaxed);
    atomic_store_explicit(&thread->errands, errands + 1, memory_order_release);
}

/* True, with the gate shut, if no thread is submitting or waiting to. It never waits. */
bool gate_close(void);
void gate_open(void);

/* Waits until the errands that other threads are on have ended, or until the deadline. */
void gate_await_errands(uint64_t deadline);
