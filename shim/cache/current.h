/* Finds the context of a call. The runtime reaches the primary context by a private route, so a
 * context joins the list when it is first found current. The global lock is not held on entry. */
#pragma once

#include "cache/context.h"

/* NULL if there is none, or at exit. A green context stands for its primary one, which owns its
 * memory and whose waits cover its work. */
struct context *current_context(void);
struct context *current_context_of_stream(CUstream stream);
struct context *current_context_with(CUcontext handle);

/* This thread's current context may be another from now on. */
void current_context_switched(void);

/* The context has ended, if `id` is still its id. */
void current_context_ended(struct context *context, uint64_t id);

/* Suspends the cache for good if a context with these flags cannot have one. */
void current_context_check_flags(unsigned flags);
