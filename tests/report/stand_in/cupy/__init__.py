"""As much of CuPy 14 as tests/gpu/cupy_pool.py uses, on the simulated driver."""

from cupy import cuda

default_pool = cuda.MemoryPool()
cuda.set_allocator(default_pool.malloc)


def get_default_memory_pool():
    return default_pool


def empty(size, _dtype):
    return cuda.allocator(size)
