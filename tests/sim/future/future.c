#include <cuda.h>

/* An entry point of some later release, which shows whether a stream's work is done. */
CUresult cuFutureObserve(CUstream stream);
CUresult cuFutureObserve(CUstream stream)
{
    return cuStreamQuery(stream);
}

/* One whose name suggests that it opens a capture. */
CUresult cuFutureCapture(void);
CUresult cuFutureCapture(void)
{
    return CUDA_SUCCESS;
}

/* One whose name suggests a release, and one that makes a stream. */
CUresult cuFutureUnload(void), cuFutureStreamCreate(void);
CUresult cuFutureUnload(void)
{
    return CUDA_SUCCESS;
}

CUresult cuFutureStreamCreate(void)
{
    return CUDA_SUCCESS;
}
