/* The calls that begin and end stream captures. */
#include "hooks/handlers.h"

#include "cache/current.h"

CUresult on_stream_capture_begin(const struct call *call)
{
    CUstream stream = call_stream(call, call_pointer(call, 0));
    stream_capture_opens(current_context_of_stream(stream));
    CUresult result = call_forward(call);
    if (result)
        stream_capture_closed();
    else
        stream_capture_add(stream);
    return result;
}

/* The stream capture leaves the list before the call, because afterwards another thread may be
 * given the same stream handle. */
static CUresult forward_end(const struct call *call, bool ends_only_on_success)
{
    CUstream stream = call_stream(call, call_pointer(call, 0));
    struct stream_capture *open = stream_capture_take(stream);
    CUresult result = call_forward(call);
    if (open)
        stream_capture_settle(
            open, result && (ends_only_on_success || stream_is_capturing(stream, true)));
    return result;
}

CUresult on_stream_capture_end(const struct call *call)
{
    return forward_end(call, false);
}

CUresult on_stream_destroy(const struct call *call)
{
    return stream_captures_open() ? forward_end(call, true) : call_forward(call);
}
