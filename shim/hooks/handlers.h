/* What driver/hooks.def can name as a handler. None is called with a lock held. */
#pragma once

#include "hooks/call.h"

/* alloc.c */
call_handler on_alloc, on_alloc_pinned, on_alloc_pitched, on_alloc_managed;

/* array.c */
call_handler on_array, on_array_3d;

/* async_alloc.c */
call_handler on_alloc_async;

/* contexts.c */
call_handler on_init, on_context_create, on_primary_retain, on_context_flags, on_context_switch;
call_handler on_context_destroy, on_context_detach, on_primary_reset, on_primary_release;
call_handler on_green_destroy, on_peer_access;

/* copy.c */
call_handler on_copy;

/* free.c */
call_handler on_free, on_free_other;

/* graph.c */
call_handler on_graph_alloc_node, on_graph_free_node, on_graph_node;

/* hidden_free.c */
call_handler on_current_context, on_callback;

/* launch.c */
call_handler on_launch, on_launch_ex, on_launch_multi, on_launch_graph, on_get_kernel, on_unload;

/* object.c */
call_handler on_create, on_destroy, on_load_code, on_measured;
call_handler on_user_object_create, on_user_object_retain, on_user_object_release;

/* queries.c */
call_handler on_memory_info, on_address_range, on_pointer_attribute, on_pointer_attributes;
call_handler on_block_query, on_block_share;

/* stream.c */
call_handler on_stream_create, on_stream_capture_begin, on_stream_capture_end, on_stream_destroy;

/* vmm.c */
call_handler on_vmm_create, on_vmm_import, on_vmm_retain, on_vmm_map, on_vmm_unmap, on_vmm_release;
