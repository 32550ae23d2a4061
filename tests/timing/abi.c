/* Compiles only if shim/cupti/abi.h agrees with the CUPTI headers on the include path. abi.py
 * names their newest records: KERNEL, MEMCPY, MEMCPYPTOP and MEMSET. */
#include "cupti/abi.h"

#include <cupti.h>

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #theirs)
#define FIELD(our_type, ours, their_type, theirs)                        \
    SAME(offsetof(struct our_type, ours), offsetof(their_type, theirs)); \
    SAME(sizeof(__typeof__(((struct our_type *)0)->ours)),               \
         sizeof(__typeof__(((their_type *)0)->theirs)))
#define RECORD(type)                            \
    FIELD(cupti_record, kind, type, kind);      \
    FIELD(cupti_record, start_ns, type, start); \
    FIELD(cupti_record, end_ns, type, end)

SAME(CUPTI_OK, CUPTI_SUCCESS);
SAME(CUPTI_NO_MORE_RECORDS, CUPTI_ERROR_MAX_LIMIT_REACHED);
SAME(CUPTI_TAKEN, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME(CUPTI_DRIVER_CALLS, CUPTI_CB_DOMAIN_DRIVER_API);
SAME(CUPTI_CALL_BEGINS, CUPTI_API_ENTER);
SAME(CUPTI_FLUSH_ALL, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME(CUPTI_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(CUPTI_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(CUPTI_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(CUPTI_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(1, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
SAME(2, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
SAME(8, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
SAME(10, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);

RECORD(KERNEL);
FIELD(cupti_kernel, name, KERNEL, name);
RECORD(MEMCPY);
FIELD(cupti_record, direction, MEMCPY, copyKind);
FIELD(cupti_record, context, MEMCPY, contextId);
FIELD(cupti_record, stream, MEMCPY, streamId);
RECORD(MEMCPYPTOP);
FIELD(cupti_record, direction, MEMCPYPTOP, copyKind);
FIELD(cupti_record, context, MEMCPYPTOP, contextId);
FIELD(cupti_record, stream, MEMCPYPTOP, streamId);
RECORD(MEMSET);
FIELD(cupti_record, context, MEMSET, contextId);
FIELD(cupti_record, stream, MEMSET, streamId);

FIELD(cupti_call, site, CUpti_CallbackData, callbackSite);
FIELD(cupti_call, name, CUpti_CallbackData, functionName);
FIELD(cupti_call, arguments, CUpti_CallbackData, functionParams);
FIELD(cupti_call, context, CUpti_CallbackData, context);
FIELD(cupti_memset_arguments, stream, cuMemsetD8Async_params, hStream);
FIELD(cupti_memset_arguments, stream, cuMemsetD32Async_params, hStream);
FIELD(cupti_memset_arguments, stream, cuMemcpyHtoDAsync_v2_params, hStream);

/* The headers have each function, with as many arguments. */
#define NINTH(a, b, c, d, e, f, g, h, i, ...) i
#define ZEROS(...) NINTH(__VA_ARGS__, , , , , (0, 0, 0, 0), (0, 0, 0), (0, 0), (0), )
#define APPLY(function, arguments) function arguments
#define CALLABLE(name, ...) SAME(sizeof(int), sizeof(APPLY(cupti##name, ZEROS(__VA_ARGS__))));
CUPTI_FUNCTIONS(CALLABLE)

int main(void)
{
    return !cupti_abi_covers(CUPTI_API_VERSION);
}
