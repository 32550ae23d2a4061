#include "gate.h"

#include "clock.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define POLL_INTERVAL (50 * MICROSECOND)

THREAD_LOCAL struct thread *gate_self;
_Alignas(64) atomic_bool gate_closed;
atomic_bool gate_fences_all;

/* Records are reused and never freed, so the list can be read without a lock. */
static struct thread *_Atomic threads;

static atomic_uint waiting;

static pthread_key_t exit_key;
static bool has_exit_key;

void gate_start(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0) == 0)
        gate_fences_all = true;
}

static void resign(void *record)
{
    struct thread *thread = record;
    gate_self = NULL;
    thread->submitting = false;
    thread->errands += thread->errands & 1;
    thread->taken = false;
}

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, resign) == 0;
}

struct thread *gate_enrol(void)
{
    struct thread *thread = threads;
    while (thread && (thread->taken || atomic_exchange(&thread->taken, true)))
        thread = thread->next;
    if (!thread) {
        thread = aligned_alloc(_Alignof(struct thread), sizeof *thread);
        if (!thread)
            return NULL;
        memset(thread, 0, sizeof *thread);
        thread->taken = true;
        thread->next = threads;
        while (!atomic_compare_exchange_weak(&threads, &thread->next, thread))
            continue;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
    return gate_self = thread;
}

SLOW void gate_wait(struct thread *thread)
{
    waiting++;
    do {
        thread->submitting = false;
        while (gate_closed)
            clock_sleep(POLL_INTERVAL);
        thread->submitting = true;
    } while (gate_closed);
    waiting--;
}

bool gate_close(void)
{
    if (waiting || atomic_exchange(&gate_closed, true))
        return false;
    if (gate_fences_all && syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) != 0) {
        /* The program has since put itself in a sandbox. Stores under way land meanwhile. */
        gate_fences_all = false;
        clock_sleep(MILLISECOND);
    }
    bool clear = true;
    for (const struct thread *thread = threads; thread && clear; thread = thread->next)
        clear = !thread->submitting;
    if (!clear)
        gate_open();
    return clear;
}

void gate_open(void)
{
    gate_closed = false;
}

void gate_await_errands(uint64_t deadline)
{
    for (const struct thread *thread = threads; thread; thread = thread->next) {
        unsigned errands = thread->errands;
        while (thread != gate_self && errands & 1 && thread->errands == errands &&
               clock_now() < deadline)
            clock_sleep(POLL_INTERVAL);
    }
}
