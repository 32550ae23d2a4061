/* The memory that a copy or a memset names, whichever call or graph node it comes in. */
#pragma once

#include "call.h"

struct region {
    uint64_t address; /* 0 for none, or an array */
    size_t width, rows, pitch, planes, plane_pitch;
    enum {
        ON_DEVICE,
        ON_HOST,
        ON_EITHER,
    } place;
};

struct transfer {
    struct region to, from;
    bool is_memset;
    bool is_node; /* it runs when its graph does */
    bool async;
    CUstream stream;
};

/* The call's transfer of that number, from 0. False if there is none. */
bool transfer_of(const struct call *call, size_t number, struct transfer *transfer);

/* The bytes from its first to its last. */
size_t region_span(const struct region *region);
