/* Gives a program the order that it had from the driver's waiting free. No function here is called
 * with a lock held, save the inline ones. */
#pragma once

#include "context.h"
#include "gate.h"

enum order_work {
    WORK_FENCED,  /* all that the hooks saw submitted stands before a barrier */
    WORK_PENDING, /* some does not */
    WORK_FENCING, /* a barrier is on its way, and nothing has been submitted since it set out */
};

struct order_state {
    atomic_uint closures; /* reasons why the driver serves allocations and frees just now */
    atomic_uint captures; /* open stream captures, each of them also a closure */
    atomic_bool stopped;  /* one of the closures is for good */
    atomic_bool exiting;  /* the driver's teardown may have begun: make no call of our own */
    atomic_bool trusts_hooks;
    _Atomic enum order_work work;
};
extern struct order_state order;

/* Set on the thread that runs the exit handlers, and so the driver's teardown. */
extern THREAD_LOCAL bool order_exits_here;

void order_start(void);

/* Whether the cache may serve this context. */
static inline bool order_allows(const struct context *context)
{
    return !order.closures && !context->faulted;
}

/* Whether a free with nothing to clear needs no barrier of its own. */
static inline bool order_is_kept(void)
{
    return order.trusts_hooks && order.work == WORK_FENCED && contexts_alive == 1;
}

/* After a call that gave the device work. */
static inline void order_note_work(void)
{
    if (SELDOM(order.trusts_hooks && atomic_load(&order.work) != WORK_PENDING))
        atomic_store_explicit(&order.work, WORK_PENDING, memory_order_release);
}

/* After an asynchronous copy that may touch pageable memory. */
void order_note_host_copy(void);

enum order_outcome {
    ORDER_BARRIER,
    ORDER_WAITED,
    ORDER_REFUSED, /* nothing is promised of the batch: only a real free makes it safe */
};

/* Puts all earlier work of the context, then the clearing of the batch, before all later work. */
enum order_outcome order_free(struct context *context, uint64_t id, const struct pool_block *batch,
                              bool must_wait);

/* Fills new memory of the current context before all later work, and waits for no earlier work but
 * what a free has. `address` is even. */
bool order_fill(struct context *context, uint64_t address, size_t size, bool poison,
                bool must_wait);

/* The library's own stream in the current context, or NULL. */
CUstream order_stream(struct context *context);

/* Waits for what earlier frees would have waited for. */
void order_pay(void);
void order_pay_for(struct context *context);

/* The same, and no thread touches the library's events afterwards unless it frees again. */
void order_before_context_end(void);

/* `reason` completes "frees wait because ..." and "the pool is off because ...". Both pay. */
void order_end_privacy(const char *reason, ...) __attribute__((format(printf, 1, 2)));
void order_stop_pool(const char *reason, ...) __attribute__((format(printf, 1, 2)));

/* The driver serves every call between these. */
void order_close(void);
void order_reopen(void);
void order_capture_opens(void);
void order_capture_closed(void);

/* Keeps captures from opening until the release. False, with nothing held, if an event for the
 * whole context could destroy one: it is open, or could be without our knowing. */
bool order_hold_captures(void);
void order_release_captures(void);

void order_exit(void);

/* For the exiting thread, which has just seen the driver alive: own calls are safe in between. */
void order_suspend_exit(void);
void order_resume_exit(void);

/* An event's state, once it is done or the deadline (clock_now) has passed. */
CUresult order_poll(CUevent event, uint64_t deadline);

/* With the gate closed: whether all work of the current context ends by the deadline. */
bool order_await_idle(struct context *context, uint64_t deadline);

/* Right after that has said yes: whether the context can clear many blocks at once from now on. */
bool order_load_kernel(struct context *context);
