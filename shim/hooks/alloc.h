/* What other hooks need of alloc.c. The global lock is not held on entry. */
#pragma once

#include "hooks/call.h"

/* Records an allocation that the driver has served. The current context's end will take it. */
void alloc_record(const struct call *call, enum capture_kind kind, uint64_t address, size_t size);

/* Records memory that a graph allocates at each launch, unseen. All that can be told of it is
 * whether a free matches it. */
void alloc_record_in_graph(uint64_t address, size_t size);

/* Whether any pinned pool has ever had a block. */
bool alloc_has_pinned(void);

/* A block of cudaMallocAsync's, which outlives every context. */
void alloc_record_async(const struct call *call, uint64_t address, int ordinal);
