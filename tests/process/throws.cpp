// A C++ plugin for a C program: every destructor must run, however a frame is left.
#include <cuda.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>

namespace
{

std::atomic<int> destroyed;
CUcontext context;

class Block
{
  public:
    explicit Block(size_t size)
    {
        cuCtxSetCurrent(context);
        cuMemAlloc(&address, size);
    }
    Block(const Block &) = delete;
    ~Block()
    {
        destroyed += address && cuMemFree(address) == CUDA_SUCCESS;
    }

  private:
    CUdeviceptr address = 0;
};

void rethrow()
{
    try {
        Block block(100);
        throw std::runtime_error("inner");
    } catch (...) {
        Block block(200);
        throw;
    }
}

void *leave(void *)
{
    Block block(300);
    pthread_exit(nullptr);
}

// The request is pending throughout, but the driver's calls are no cancellation points.
void *cancelled(void *)
{
    pthread_cancel(pthread_self());
    Block block(400);
    for (;;)
        pause();
}

} // namespace

// Returns how many blocks were destroyed.
extern "C" int unwind_every_way()
{
    cuCtxGetCurrent(&context);
    try {
        rethrow();
    } catch (const std::runtime_error &) {
        for (auto *function : {leave, cancelled}) {
            pthread_t thread;
            pthread_create(&thread, nullptr, function, nullptr);
            pthread_join(thread, nullptr);
        }
    }
    return destroyed;
}

// Frees its block in the destructor of a global object.
extern "C" void keep_in_global(size_t size)
{
    cuCtxGetCurrent(&context);
    static Block block(size);
}
