#include "cache/thread.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static THREAD_LOCAL struct thread *self;
static struct thread *_Atomic threads;

static pthread_key_t exit_key;
static bool has_exit_key;

struct thread *thread_first(void)
{
    return threads;
}

struct thread *thread_self(void)
{
    return self;
}

static void release_record(void *record)
{
    struct thread *thread = record;
    self = NULL;
    thread->submitting = false;
    thread->copies_on = NULL;
    thread->own_calls += thread->own_calls & 1;
    thread->taken = false;
}

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, release_record) == 0;
}

struct thread *thread_register(void)
{
    if (self)
        return self;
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
    return self = thread;
}

void thread_toggle_own_calls(struct thread *thread)
{
    unsigned count = atomic_load_explicit(&thread->own_calls, memory_order_relaxed);
    atomic_store_explicit(&thread->own_calls, count + 1, memory_order_release);
}

void thread_await_own_calls(uint64_t deadline)
{
    for (const struct thread *thread = threads; thread; thread = thread->next) {
        unsigned count = thread->own_calls;
        while (thread != self && count & 1 && thread->own_calls == count && clock_now() < deadline)
            clock_sleep(POLL_INTERVAL);
    }
}
