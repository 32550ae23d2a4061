/* GPUSHIM_FILL=poison and GPUSHIM_CHECK. While one is on, every call comes through here on its way
 * to its usual handler, so the rest of the library pays nothing for them. */
#pragma once

#include "handlers.h"
#include "settings.h"

static inline bool hunt_is_on(void)
{
    return settings.options.check || settings.options.fill == FILL_POISON;
}

CUresult hunt_call(const struct call *call, call_handler *usual);

/* No lock is held. */
void hunt_before_context_end(struct context *context);
void hunt_give_way(void); /* memory has run out: the quarantine goes to the cache */
