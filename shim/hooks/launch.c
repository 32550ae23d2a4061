/* Counts the launches that ran. */
#include "hooks/launch.h"

#include "base/state.h"
#include "cache/current.h"
#include "cache/footprint.h"
#include "cache/stream_capture.h"
#include "exit/teardown.h"
#include "hooks/handlers.h"
#include "hooks/object.h"

/* No function has this handle. */
#define GRAPH_HANDLE 1

static THREAD_LOCAL struct capture_kernel *last;

const struct capture_kernel *launch_take_last(void)
{
    const struct capture_kernel *kernel = last;
    last = NULL;
    return kernel;
}

static const char *name_as(bool library_handle, uintptr_t handle)
{
    const char *name = NULL;
    CUresult result = library_handle ? DRIVER(cuKernelGetName)(&name, (CUkernel)handle)
                                     : DRIVER(cuFuncGetName)(&name, (CUfunction)handle);
    return result ? NULL : name;
}

static const char *name_of(uintptr_t handle)
{
    if (handle == GRAPH_HANDLE)
        return "(graph launch)";
    const char *name = NULL;
    if (DRIVER(cuKernelGetName) && DRIVER(cuFuncGetName) && !state_exiting()) {
        bool library_handle = kernels_is_library_handle(handle);
        name = name_as(library_handle, handle);
        if (!name)
            name = name_as(!library_handle, handle);
    }
    return name ? name : "(unnamed kernel)";
}

SLOW static struct capture_kernel *add_kernel(const struct call *call, uintptr_t handle)
{
    /* So that exit looks for a fault in this context, even if nothing was allocated in it. */
    current_context();
    teardown_watch();
    return kernels_named(&call->thread->kernels, handle, name_of(handle));
}

/* Only a first launch loads code, makes room for a stack or uploads a graph. */
static inline CUresult launch(const struct call *call, uintptr_t handle)
{
    struct capture_kernel *kernel = kernels_cached(&call->thread->kernels, handle);
    bool first = handle == GRAPH_HANDLE ? object_first_launch(call_argument(call, 0))
                                        : !kernel && !stream_captures_open();
    size_t taken = 0;
    CUresult result =
        first ? call_forward_measured(call, true, &taken) : call_forward_retrying(call);
    if (SELDOM(taken))
        footprint_charge(call->frame,
                         handle == GRAPH_HANDLE ? CAPTURE_FOR_GRAPH : CAPTURE_FOR_LAUNCH, taken);
    if (result || call_only_builds_graph(call))
        return result;
    last = kernel ? kernel : add_kernel(call, handle);
    kernels_count(last);
    return result;
}

CUresult on_launch(const struct call *call)
{
    return launch(call, call_argument(call, 0));
}

CUresult on_launch_ex(const struct call *call)
{
    return launch(call, call_argument(call, 1));
}

/* It cannot be captured. */
CUresult on_launch_multi(const struct call *call)
{
    const CUDA_LAUNCH_PARAMS *first = call_pointer(call, 0);
    return first && (unsigned)call_argument(call, 1) ? launch(call, (uintptr_t)first->function)
                                                     : call_forward(call);
}

CUresult on_launch_graph(const struct call *call)
{
    return launch(call, GRAPH_HANDLE);
}

CUresult on_get_kernel(const struct call *call)
{
    const CUkernel *handles = call_pointer(call, 0);
    unsigned room = call->hook->arg ? (unsigned)call_argument(call, call->hook->arg) : 1;
    unsigned held = room;
    CUresult result = call_forward_retrying(call);
    if (!result && call->hook->arg && !state_exiting())
        DRIVER(cuLibraryGetKernelCount)(&held, call_pointer(call, 2));
    for (unsigned i = 0; !result && i < room && i < held; i++)
        kernels_note_library_handle((uintptr_t)handles[i]);
    return result;
}

CUresult on_unload(const struct call *call)
{
    kernels_forget_handles();
    CUresult result = on_destroy(call);
    kernels_forget_handles();
    return result;
}
