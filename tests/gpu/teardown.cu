// Frees blocks at every stage of exit, and leaks one more. Each free prints the runtime's answer,
// which tells whether the runtime was still there to pass it on.
//
// With EARLY set, the first CUDA call comes from a global object's constructor.
#include "check.cuh"

struct Block {
    const char *owner;
    void *address = nullptr;

    void allocate()
    {
        CHECK(cudaMalloc(&address, 4096));
    }

    void release() const
    {
        printf("%s: cudaFree gave %d\n", owner, cudaFree(address));
    }
};

struct Object : Block {
    Object(const char *owner, bool at_once) : Block{owner}
    {
        if (at_once)
            allocate();
    }

    ~Object()
    {
        release();
    }
};

static Object global("global object", getenv("EARLY"));
static Block before{"handler from before main's first call"};
static Block after{"handler from after it"};

int main()
{
    atexit([] { before.release(); });
    before.allocate();
    atexit([] { after.release(); });
    after.allocate();
    if (!global.address)
        global.allocate();
    static Object local("static object in main", true);

    void *lost;
    CHECK(cudaMalloc(&lost, 1000)); // never freed
}
