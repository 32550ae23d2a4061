/* The memory that a copy or a memset names, whichever call or graph node it comes in. */
#pragma once

#include "hooks/call.h"

/* A call's arguments. */
enum shape {
    SHAPE_LINEAR = 1, /* to, from, size */
    SHAPE_PEER,       /* to, context, from, context, size */
    SHAPE_TO_ARRAY,   /* array, offset, from, size */
    SHAPE_FROM_ARRAY, /* to, array, offset, size */
    SHAPE_FILL,       /* to, value, count */
    SHAPE_FILL_ROWS,  /* to, pitch, value, count, rows */
    SHAPE_BATCH,      /* tos, froms, sizes, count */
    SHAPE_BATCH_3D,   /* count, descriptions */
    SHAPE_ONE_3D,     /* one of those */
    SHAPE_STRUCT_2D,
    SHAPE_STRUCT_3D, /* a peer copy's contexts are in the reserved fields */
    SHAPE_COPY_NODE, /* from here on, the row's .arg is a graph node's description */
    SHAPE_FILL_NODE,
    SHAPE_ANY_NODE,
};

struct region {
    uint64_t address; /* 0 for none, or an array */
    size_t width, rows, pitch, planes, plane_pitch;
    bool on_host; /* the call says so; otherwise it could be anywhere */
    /* Only from a struct for two or three dimensions. `address` includes `x`. */
    CUmemorytype type;
    size_t x;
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
