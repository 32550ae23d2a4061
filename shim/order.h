/* Gives a program the order that it had from the driver's waiting free. No function here is called
 * with a lock held, save the inline ones. */
#pragma once

#include "context.h"
#include "gate.h"

enum order_work {
    WORK_FENCED,  /* all that the hooks saw submitted stands before a barrier or a wait */
    WORK_PENDING, /* some does not */
    WORK_FENCING, /* one is on its way, and nothing has been submitted since it set out */
};

struct order_state {
    atomic_uint closures; /* reasons why the driver serves allocations and frees just now */
    atomic_uint captures; /* open stream captures, each of them also a closure */
    atomic_bool stopped;  /* one of the closures is for good */
    atomic_bool exiting;  /* the driver's teardown may have begun: make no call of our own */
    atomic_bool has_context_events; /* the driver has cuCtxRecordEvent and cuCtxWaitEvent */
    atomic_bool barriers;           /* a free of device memory does not block the host */
    atomic_bool peers;              /* kernels may use another context's memory */
    _Atomic enum order_work work;
};
extern struct order_state order;

/* Set on the thread that runs the exit handlers, and so the driver's teardown. */
extern THREAD_LOCAL bool order_exits_here;

void order_start(int driver_version);

/* Whether the cache may serve this context. */
static inline bool order_allows(const struct context *context)
{
    return !order.closures && !context->faulted;
}

/* Whether a free with nothing to clear needs no barrier of its own. */
static inline bool order_is_kept(void)
{
    return order.barriers && order.work == WORK_FENCED && contexts_alive == 1;
}

/* After a call that gave the device work. */
static inline void order_note_work(void)
{
    if (SELDOM(atomic_load(&order.work) != WORK_PENDING))
        atomic_store_explicit(&order.work, WORK_PENDING, memory_order_release);
}

/* The next five need the context current. After a failure only a real free makes a block safe. */

/* Waits for all work of the context. */
CUresult order_wait(struct context *context);

/* Puts all earlier work, then the filling of the block's dirty bytes, before all later work. */
CUresult order_barrier(struct context *context, const struct pool_block *block);

/* Fills memory that no work uses, before all later work. `address` is even. */
bool order_fill(struct context *context, uint64_t address, size_t size, bool poison,
                bool must_wait);

/* The library's own stream, or NULL. */
CUstream order_stream(struct context *context);

/* Whether all work of the context has ended by the deadline (clock_now). False in any doubt. */
bool order_await_idle(struct context *context, uint64_t deadline);

/* The same, at once, of every context but this one. */
bool order_others_are_idle(const struct context *context);

/* Waits for the work that stands before the context's latest barrier. */
void order_finish_barriers(struct context *context);

/* Waits a moment for the clearing that is under way. */
void order_await_own_work(struct context *context);

/* Before the context or the process may end: notes a fault that no call has reported yet. */
void order_look_for_fault(struct context *context, bool certain_to_wait);

void order_note_peers(void);

/* `reason` completes "the pool is off because ...". */
void order_stop_pool(const char *reason, ...) __attribute__((format(printf, 1, 2)));

/* The driver serves every call while a capture is open. */
void order_capture_opens(struct context *context); /* NULL if it is not known */
void order_capture_closed(void);

/* Keeps captures from opening until the release. False, with nothing held, if a call that spans
 * the context could destroy one: it is open, or could be without our knowing. */
bool order_hold_captures(struct context *context);
void order_release_captures(struct context *context);

/* Keeps the hooks from ending any context until the release. Without `wait` it may fail. */
bool order_hold_contexts(bool wait);
void order_before_context_end(void); /* keeps those holders out instead */
void order_release_contexts(void);

void order_exit(void);

/* From now on the library makes no call of its own. Waits for those that are under way. */
void order_begin_exiting(void);

/* The state of the event, or else of the stream, once it is done or the deadline has passed. */
CUresult order_poll(CUevent event, CUstream stream, uint64_t deadline);
