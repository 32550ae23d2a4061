/* What the hooks that release something share. */
#pragma once

#include "hooks/call.h"
#include "record/ledger.h"
#include "stack/stacks.h"

/* The driver has refused to release the call's first argument, which `site` made and which is live
 * in the ledger again. If it leaks, the report names this call. No lock is held. */
void free_note_refusal(const struct call *call, const struct capture_site *site, CUresult result);

/* The same for a given block, which may be NULL. It needs the global lock. */
void free_note_refused_block(const struct stack *stack, struct block *block, CUresult result);

/* Takes the result of a call by which the runtime finds or sets its context, and returns it. See
 * hidden_free.c. No lock is held. */
CUresult free_note_context_call(const struct call *call, CUresult result);
