"""Arrays in CuPy's pools. Run it under `gpushim check -o r.json`.

Each marked line is a site of the pool "CuPy", with the allocations and live MiB that it gives.
"""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

MIB = 1 << 20
early = ThreadPoolExecutor(1)
early.submit(int).result()  # its thread is older than CuPy

import cupy  # noqa: E402


class Counter(cupy.cuda.MemoryHook):
    name = "Counter"
    calls = 0

    def malloc_postprocess(self, **_):
        self.calls += 1


def keep_on_thread():
    kept.append(cupy.empty(5 * MIB, "u1"))  # 1 allocations, 5 live


kept = [cupy.empty(3 * MIB, "u1")]  # 1 allocations, 3 live
for _ in range(200):
    cupy.empty(MIB, "u1")  # 200 allocations, 0 live

thread = threading.Thread(target=keep_on_thread)
thread.start()
thread.join()

passed_on = [cupy.empty(7 * MIB, "u1")]  # 1 allocations, 0 live
early.submit(passed_on.clear).result()

with Counter() as counter:
    kept.append(cupy.empty(2 * MIB, "u1"))  # 1 allocations, 2 live
assert counter.calls == 1

own = cupy.cuda.MemoryPool()
cupy.cuda.set_allocator(own.malloc)
kept.append(cupy.empty(11 * MIB, "u1"))  # 1 allocations, 11 live

assert cupy.get_default_memory_pool().used_bytes() + own.used_bytes() == 21 * MIB
ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))  # so that it outlives the interpreter
