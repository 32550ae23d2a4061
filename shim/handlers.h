/* What hooks.def can name as a handler, besides on_plain. A handler makes the call itself. */
#pragma once

#include "call.h"
#include "context.h"
#include "shared/capture_format.h"

typedef CUresult call_handler(const struct call *call);

/* lookup.c, session.c */
call_handler on_get_proc_address, on_init;

/* hook_alloc.c */
call_handler on_alloc, on_alloc_pinned, on_alloc_pitched, on_alloc_managed, on_alloc_async;
call_handler on_graph_alloc_node, on_graph_free_node, on_graph_node;

/* hook_array.c */
call_handler on_array, on_array_3d;

/* hook_vmm.c */
call_handler on_vmm_create, on_vmm_retain, on_vmm_map, on_vmm_unmap, on_vmm_release;

/* hook_free.c */
call_handler on_free, on_free_pinned, on_free_async, on_array_destroy;

/* hook_late.c */
call_handler on_current_context;

/* hook_view.c */
call_handler on_memory_info, on_address_range, on_pointer_attribute, on_pointer_attributes;
call_handler on_block_query, on_block_share;

/* hook_launch.c */
call_handler on_launch, on_launch_ex, on_launch_multi, on_launch_graph, on_get_kernel, on_unload;

/* hook_context.c */
call_handler on_context_create, on_primary_retain, on_context_flags, on_context_switch,
    on_peer_access;
call_handler on_context_destroy, on_context_detach, on_primary_reset, on_primary_release,
    on_green_destroy;

/* hook_capture.c */
call_handler on_capture_begin, on_capture_end, on_stream_destroy;

/* hook_copy.c */
call_handler on_copy;

/* What the handlers share. None is called with a lock held, unless it says so. */

/* The current context, put on the books if it is new. NULL if there is none, or at exit. A green
 * context stands for its primary one, which owns its memory and whose waits cover its work. */
struct context *current_context(void);
struct context *stream_context(CUstream stream);

/* Books an allocation that the driver has served. The context's end will take it. */
void record_in_context(const struct call *call, enum capture_kind kind, uint64_t address,
                       size_t size);

/* The kernel that a launch handler last counted on this thread. */
extern THREAD_LOCAL const struct capture_kernel *launch_counted;

/* Whether the program's call was only captured into a graph. */
bool was_captured(const struct call *call, CUstream stream);

/* shortage.c: an allocation by that handler has failed for good, for lack of memory. */
void shortage_note(const struct call *call, call_handler *handler);

/* A context's end has closed the captures that were open in it. */
void captures_end_with(CUcontext handle);

/* Whether a free counts as made though the driver did not take it: the program did its part. */
bool free_counts(CUresult result);

/* The start of the driver's allocation around `address`, or 0. */
uint64_t allocation_base(uint64_t address);

/* One attribute of a pointer. The value is left alone if the driver does not know the pointer. */
void pointer_attribute(void *value, CUpointer_attribute attribute, uint64_t address);
