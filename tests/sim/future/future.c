#include <cuda.h>

/* An entry point of some later release, which shows whether a stream's work is done. */
CUresult cuFutureObserve(CUstream stream);
CUresult cuFutureObserve(CUstream stream)
{
    return cuStreamQuery(stream);
}
