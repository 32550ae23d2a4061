/* A stack as the capture will hold it. */
#pragma once

#include "shared/capture_format.h"

#include <stdbool.h>

struct chain {
    unsigned depth;
    bool truncated;
    uint64_t frames[CAPTURE_MAX_FRAMES];
    uint32_t slots[CAPTURE_MAX_FRAMES]; /* as in the trace that each frame came from */
};

static inline void chain_add(struct chain *chain, uint64_t frame, uint32_t slot)
{
    if (chain->depth == CAPTURE_MAX_FRAMES) {
        chain->truncated = true;
        return;
    }
    chain->frames[chain->depth] = frame;
    chain->slots[chain->depth++] = slot;
}
