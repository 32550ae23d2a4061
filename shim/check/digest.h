/* GPUSHIM_CHECK=digest: hashes of what a run computed, for the tool to compare with another's. */
#pragma once

#include "check/watch.h"
#include "hooks/transfer.h"

/* At its free. Needs the list's lock. */
void digest_block(struct watch_list *list, const struct watch *watch);

/* After a copy. No lock is held. */
void digest_copy(const struct call *call, const struct transfer *transfer);
