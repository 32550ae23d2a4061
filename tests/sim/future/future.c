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
