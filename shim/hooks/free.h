/* What the hooks that release something share. */
#pragma once

#include "hooks/call.h"
#include "record/ledger.h"
#include "stack/stacks.h"

/* The driver has refused to release a block, which is live again, or NULL. If it leaks, the report
 * names this stack. Needs the global lock. */
void free_note_refused_block(const struct stack *stack, struct block *block, CUresult result);

/* Takes the result of a call by which the runtime finds or sets its context, and returns it. See
 * hidden_free.c. No lock is held. */
CUresult free_note_context_call(const struct call *call, CUresult result);
