/* Gives a program the order that it had from the driver's waiting free. The global lock is not
 * held on entry to any function that calls the driver. */
#pragma once

#include "cache/context.h"

void order_start(int driver_version);

/* Whether the driver has cuCtxRecordEvent and cuCtxWaitEvent. */
bool order_has_context_events(void);

/* Whether a free of device memory makes a barrier, and so does not block the host. */
bool order_uses_barriers(void);

/* Whether kernels may use another context's memory. */
bool order_has_peers(void);
void order_note_peers(void);

/* After a call that gave the device work. */
void order_note_work(void);

/* The program has made or destroyed a stream. */
void order_count_streams(int change);

/* Whether the last barrier covers all work, so that a free with nothing to clear needs no other. */
bool order_is_kept(void);

/* The next six need the context current. After a failure only a real free makes a block safe. */

/* Waits for all work of the context. */
CUresult order_wait(struct context *context);

/* Puts all earlier work, then the filling of the block's dirty bytes, before all later work. */
CUresult order_barrier(struct context *context, const struct pool_block *block);

/* Fills memory that no work uses, before all later work. `address` is even. */
bool order_fill(struct context *context, uint64_t address, size_t size, bool poison,
                bool must_wait);

/* The library's own stream, or NULL. */
CUstream order_stream(struct context *context);

/* Makes later work on that stream follow the latest barrier, if there is one. */
CUresult order_stream_after_barriers(struct context *context);

/* Takes the submit lock exclusively if the context is idle, and with `all` every other one too. */
bool order_lock_submits_if_idle(struct context *context, bool all);

bool order_is_own_stream(const struct context *context, CUstream stream);

/* Whether all work of every other context has ended. False in any doubt. */
bool order_others_are_idle(const struct context *context);

/* Waits for the work that stands before the context's latest barrier. */
void order_finish_barriers(struct context *context);

/* These wait for the clearing that is under way. The second gives up after 2 s. */
CUresult order_await_own_stream(struct context *context);
void order_await_own_work(struct context *context);

/* Before the context or the process may end: notes a fault that no call has reported yet. It waits
 * for the context's work for 2 s, or without a limit if the program's call will do so anyway. */
void order_look_for_fault(struct context *context, bool certain_to_wait);

/* The state of the event, or else of the stream, once it is done or the deadline has passed. */
CUresult order_poll(CUevent event, CUstream stream, uint64_t deadline);
