/* Lets a higher layer act in the middle of a hook. No lock is held when it is called. */
#pragma once

#include "cache/context.h"

struct observer {
    void (*before_context_end)(struct context *context); /* the end may not come after all */
    void (*release_memory)(void);                        /* before the cache is emptied */
    const struct observer *next;
};

/* Only while the library is being loaded. */
void observer_add(struct observer *observer);

void observer_before_context_end(struct context *context);
void observer_release_memory(void);
