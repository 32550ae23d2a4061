"""What sitecustomize.py does to a framework, once the program imports one."""

import gc
import os
import sys
from typing import Any

ARRAYS = ("torch", "Tensor"), ("cupy", "ndarray")


def turn_off_in_cupy(execute: Any, cupy: Any) -> None:
    """CuPy has no variable for it, only this documented call."""
    execute(cupy)
    cupy.cuda.set_allocator(None)


def turn_off_in_jaxlib(execute: Any, jaxlib: Any) -> None:
    """In these releases "platform" is a pool too. "cuda_async" asks the driver for each array."""
    execute(jaxlib)
    allocator = "XLA_PYTHON_CLIENT_ALLOCATOR"
    version = getattr(jaxlib, "__version__", None)
    if version in ("0.10.1", "0.10.2") and os.environ.get(allocator) == "platform":
        os.environ[allocator] = "cuda_async"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def bind(function: str, callback: Any, wanted: "list[str]") -> Any:
    """A function of the library that can stand for one of CuPy's callbacks, or None.

    It runs no Python, so it adds no frame to the stack, no signal handler or tracer runs in it, and
    it works during shutdown. But it takes only the keywords that it knows, so it is given all that
    the callback documents. The C function ignores those that follow the wanted ones.
    """
    import ctypes
    import re

    library = ctypes.PyDLL(None)
    keywords = re.findall(r"^ *(\w+) ?\(.+\):", callback.__doc__ or "", re.MULTILINE)
    if not hasattr(library, function) or not set(wanted) <= set(keywords):
        return None
    others = [name for name in keywords if name not in wanted]
    types = [ctypes.c_char_p] + [ctypes.c_void_p] * len(wanted) + [ctypes.py_object] * len(others)
    inputs: Any = [(1, "pool", b"CuPy"), *((1, name) for name in wanted + others)]
    return ctypes.PYFUNCTYPE(None, *types)((function, library), tuple(inputs))


def watch_cupy(execute: Any, module: Any) -> None:
    """Gives every thread a memory hook, since any of them may free a block.

    CuPy keeps its hooks in a threading.local that this module makes. A subclass is told of each
    thread's first use, however and whenever that thread was started.
    """
    import threading

    plain: Any = threading.local
    hooks: dict[str, Any] = {}
    made: list[bool] = []

    class Local(plain):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            made[:] = [True]
            if hooks:
                module.get_memory_hooks().update(hooks)

    vars(threading)["local"] = Local
    try:
        execute(module)
    finally:
        vars(threading)["local"] = plain

    base = module.MemoryHook
    block = ["mem_ptr", "mem_size", "device_id"]
    allocated = bind("gpushim_hook_python_allocated", base.malloc_postprocess, block)
    freed = bind("gpushim_hook_freed", base.free_preprocess, block[:1])
    if made and allocated and freed:  # otherwise the report says that the pool hides its arrays
        hook = hooks["gpushim"] = base()
        vars(hook).update(name="gpushim", malloc_postprocess=allocated, free_preprocess=freed)
        module.get_memory_hooks().update(hooks)


def is_globals(thing: object) -> bool:
    return type(thing) is dict and "__spec__" in thing


def belongs_to_program(names: "dict[str, Any]") -> bool:
    file = names.get("__file__")
    if type(file) is not str:
        return names.get("__name__") == "__main__"
    return "-packages/" not in file and not file.startswith(os.path.dirname(os.__file__))


def holds_array(root: object, arrays: "tuple[type, ...]", arrayless: "set[int]") -> bool:
    """`arrayless` collects ids known to hold no array. The search ends at classes and modules."""
    seen, pending = {id(root)}, [root]
    while pending:
        thing = pending.pop()
        if issubclass(type(thing), arrays):
            return True
        if id(thing) in arrayless or issubclass(type(thing), (type, type(os))) or is_globals(thing):
            continue
        for part in gc.get_referents(thing):
            if gc.is_tracked(part) and id(part) not in seen:
                seen.add(id(part))
                pending.append(part)
    arrayless |= seen
    return False


def drop_arrays() -> None:
    """Clears the program's globals that hold arrays, before Python shuts down.

    Otherwise correct programs would leak. Python never destroys globals that an extension refers
    to, as an autograd hook does, and during shutdown PyTorch stops releasing a graph's tensors.
    """
    found = (getattr(sys.modules.get(module), name, None) for module, name in ARRAYS)
    arrays = tuple(kind for kind in found if isinstance(kind, type))
    if not arrays:
        return
    arrayless: set[int] = set()
    holders = [
        (names, name)
        for names in filter(is_globals, gc.get_objects())
        if belongs_to_program(names)
        for name, value in list(names.items())
        if holds_array(value, arrays, arrayless)
    ]
    # Last first, so that destructors find what they use.
    for names, name in reversed(holders):
        names[name] = None
    gc.collect()
