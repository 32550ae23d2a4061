/* What the hooks that release something share. */
#pragma once

#include "hooks/call.h"

/* The driver has refused to release the call's first argument, which `site` made and which is live
 * in the ledger again. If it leaks, the report names this call. No lock is held. */
void free_note_refusal(const struct call *call, const struct capture_site *site, CUresult result);
