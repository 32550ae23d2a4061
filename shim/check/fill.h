/* Gives a block that has just been allocated the contents that the checks rely on. */
#pragma once

#include "hooks/call.h"
#include "record/ledger.h"

/* Returns whether its padding is poison. No lock is held. */
bool fill_new_block(const struct call *call, const struct block *block);
