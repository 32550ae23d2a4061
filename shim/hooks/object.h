/* What other hooks need of object.c. The global lock is not held on entry. */
#pragma once

#include "hooks/call.h"
#include "record/ledger.h"

/* Records an object that the call has just made, of its row's kind. */
void object_record(const struct call *call, uint64_t handle, size_t bytes);

/* Around a call that may release an object. It is claimed first, because afterwards another thread
 * may be given the same handle. The claim is NULL if the object is not known. */
struct block *object_claim(const struct call *call, uint64_t handle);
void object_settle(const struct call *call, struct block *claim, CUresult result);
void object_unclaim(struct block *claim); /* in place of that, if it lives on */

/* Whether this launch of an instantiated graph is its first. */
bool object_first_launch(uint64_t handle);

/* Another object owns it from now on. */
void object_give_away(uint64_t handle);

/* The live object of that series and number, in any context, or NULL. Needs the global lock. */
struct block *object_find_numbered(enum series series, uint64_t number);
