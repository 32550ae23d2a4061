/* Has Julia name the code that it compiled. Call none of this with a lock held. */
#pragma once

#include "stack/chain.h"

#include <link.h>

struct julia_frame;

/* Julia's own look-up of an address. Each frame and its two names are the caller's to free. */
typedef int julia_lookup(struct julia_frame **frames, uintptr_t address, int skip_c, int no_inline);

/* NULL unless a version that we know is running. From then on stacks pass through its code. */
julia_lookup *julia_find(void);

/* Whether the module is a system image or a precompiled package. */
bool julia_compiled(const struct dl_phdr_info *module);

/* Adds the frames of the call at `address`, inlined ones first. False if it added none. */
bool julia_add_frames(julia_lookup *lookup, uintptr_t address, uint32_t slot, struct chain *chain);
