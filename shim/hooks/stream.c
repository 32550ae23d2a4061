/* The calls that make and destroy streams, and begin and end their captures. */
#include "hooks/handlers.h"

#include "cache/current.h"
#include "cache/order.h"
#include "hooks/object.h"

CUresult on_stream_create(const struct call *call)
{
    CUresult result = on_create(call);
    if (!result)
        order_count_streams(+1);
    return result;
}

CUresult on_stream_capture_begin(const struct call *call)
{
    CUstream stream = call_stream_used(call);
    stream_capture_opens(current_context_of_stream(stream));
    CUresult result = call_forward(call);
    if (result)
        stream_capture_closed();
    else
        stream_capture_add(stream, call->hook->kind == CAPTURE_GRAPH);
    return result;
}

/* In these two the stream capture leaves the list before the call, because afterwards another
 * thread may be given the same stream handle. */

CUresult on_stream_capture_end(const struct call *call)
{
    CUstream stream = call_stream_used(call);
    const CUgraph *graph = call_pointer(call, 1);
    struct stream_capture *open = stream_capture_take(stream);
    CUresult result = call_forward(call);
    if (!open)
        return result;
    bool made = !result && stream_capture_makes_graph(open) && graph && *graph;
    stream_capture_settle(open, result && stream_is_capturing(stream, true));
    if (made)
        object_record(call, (uintptr_t)*graph, 0);
    return result;
}

CUresult on_stream_destroy(const struct call *call)
{
    CUstream stream = call_stream_used(call);
    struct stream_capture *open = stream_captures_open() ? stream_capture_take(stream) : NULL;
    CUresult result = on_destroy(call);
    if (!result)
        order_count_streams(-1);
    if (open)
        stream_capture_settle(open, result);
    return result;
}
