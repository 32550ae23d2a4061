import ctypes
from collections import defaultdict

from cupy.cuda.memory_hook import MemoryHook as MemoryHook
from cupy.cuda.memory_hook import get_memory_hooks

driver = ctypes.CDLL("libcuda.so.1")
allocator = None


def set_allocator(function):
    global allocator
    allocator = function


def ask_driver(size):
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    assert not driver.cuInit(0)
    assert not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    assert not driver.cuCtxSetCurrent(context)
    assert not driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size))
    return address.value


class PooledMemory:
    def __init__(self, pool, address, size):
        self.pool, self.size = pool, size
        self.facts = {"device_id": 0, "mem_size": size, "mem_ptr": address, "pmem_id": id(self)}

    def __del__(self):
        for hook in get_memory_hooks().values():
            hook.free_preprocess(**self.facts)
        self.pool.used -= self.size
        self.pool.spare[self.size].append(self.facts["mem_ptr"])


class MemoryPool:
    def __init__(self):
        self.used, self.spare = 0, defaultdict(list)

    def used_bytes(self):
        return self.used

    def malloc(self, size):
        spare = self.spare[size]
        memory = PooledMemory(self, spare.pop() if spare else ask_driver(size), size)
        self.used += size
        for hook in get_memory_hooks().values():
            hook.malloc_postprocess(size=size, **memory.facts)
        return memory
