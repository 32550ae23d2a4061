"""scenes.py LIBCALLERS [daemons]: each allocation has a size of its own, by which a test finds it.

Prints, by size, the frames that Python itself gives for it.
"""

import ctypes
import functools
import gc
import heapq
import json
import sys
import threading

cuda, native = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(sys.argv[1])
holding_gil = ctypes.PyDLL("libcuda.so.1")
block = ctypes.byref(ctypes.c_uint64())
expected, addresses = {}, []
native.start()


def noted(size):
    frame, frames = sys._getframe(1), []
    while frame:
        code = frame.f_code
        frames.append(
            [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
        )
        frame = frame.f_back
    expected[size] = frames
    return ctypes.c_size_t(size)


def leak(size):
    cuda.cuMemAlloc_v2(block, noted(size))  # leak


def two_lines():
    cuda.cuMemAlloc_v2(block, noted(1001))
    cuda.cuMemAlloc_v2(block, noted(1002))


class First:
    def forward(self):
        leak(1003)


class Second:
    def forward(self):
        leak(1004)


def generator():
    yield
    holding_gil.cuMemAlloc_v2(block, noted(1005))


async def coroutine():
    leak(1006)


class Made:
    def __init__(self, size):
        leak(size)

    def __del__(self):
        leak(1008)


def on_thread():
    native.start()
    leak(1009)


def recurse(depth):
    return recurse(depth - 1) if depth else leak(1010)


def warm_up():
    for _ in range(100):
        Made.__init__(None, 1011)


def run_text(text, file):
    gc.collect()  # without the GIL, nothing else frees a code object
    code = compile(text, file, "exec")
    addresses.append(id(code))
    exec(code, globals())


def reuse_addresses():
    """Code objects that differ in one thing only, and take each other's place."""
    call = "cuda.cuMemAlloc_v2(block, noted({}))"
    for i in range(10):
        run_text(call.format(2000 + i), f"/file{i}.py")
    for i in range(10):
        run_text("\n" * i + call.format(2010 + i), "/lines.py")
    for i in range(10):
        run_text(f"def f{i}(): {call.format(2020 + i)}\nf{i}()\ndel f{i}", "/names.py")


def odd_code():
    class Text(str):
        pass

    run_text("def größe(): leak(1012)\ngröße()", "/é.py")
    run_text("def 大小(): leak(1013)\n大小()", "/😀<b>.py")
    run_text(
        "x = 0\n" * 500 + "\n" * 70000 + "for _ in [0]:\n x = (1,\n 2)\nleak(1014)", "/long.py"
    )
    exec(compile("leak(1015)", "", "exec").replace(co_filename=Text("/subclass.py")), globals())
    run_text("def wrap(size): cuda.cuMemAlloc_v2(block, noted(size))", "/env/site-packages/a.py")
    globals()["wrap"](1016)  # package


def churn():
    native.start()
    own = ctypes.c_uint64()
    while True:
        cuda.cuMemAlloc_v2(ctypes.byref(own), ctypes.c_size_t(64))
        cuda.cuMemFree_v2(own)
        started.set()


def scenes():
    two_lines()
    for layer in First(), Second():
        layer.forward()
    list(generator())
    next(coroutine().__await__(), None)
    Made(1007)
    thread = threading.Thread(target=on_thread)
    thread.start()
    thread.join()
    recurse(200)
    warm_up()
    reuse_addresses()
    odd_code()
    key = functools.partial(cuda.cuMemAlloc_v2, block)
    heapq.nsmallest(2, iter([ctypes.c_size_t(1017)]), key=key)  # library
    native.leak(noted(1018))
    native.leak_deep(noted(1019), 100)
    native.leak_on_thread(1020, 100)
    native.call_back(ctypes.CFUNCTYPE(None)(lambda: leak(1021)))


if sys.argv[2:] == ["daemons"]:
    for _ in range(3):
        started = threading.Event()
        threading.Thread(target=churn, daemon=True).start()
        started.wait()
else:
    scenes()
    leak(1022)
    leak(1023)
    print(json.dumps({"frames": expected, "reused": len(addresses) - len(set(addresses))}))
