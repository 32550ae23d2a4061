"""What Python runs at start-up under --no-framework-pools. Any version from 3.7 on may load it."""

from __future__ import annotations

import atexit
import gc
import os
import sys

ARRAYS = ("torch", "Tensor"), ("cupy", "ndarray")

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


def turn_off_in_cupy(cupy: Any) -> None:
    """CuPy has no variable for it, only this documented call."""
    cupy.cuda.set_allocator(None)


def turn_off_in_jaxlib(jaxlib: Any) -> None:
    """In these releases "platform" is a pool too. "cuda_async" asks the driver for each array."""
    allocator = "XLA_PYTHON_CLIENT_ALLOCATOR"
    version = getattr(jaxlib, "__version__", None)
    if version in ("0.10.1", "0.10.2") and os.environ.get(allocator) == "platform":
        os.environ[allocator] = "cuda_async"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


AFTER_IMPORT = {"cupy": turn_off_in_cupy, "jaxlib": turn_off_in_jaxlib}


class AfterImport:
    """Calls a function of AFTER_IMPORT once its module has been imported."""

    def find_spec(self, name: str, *arguments: Any) -> Any:
        if name not in AFTER_IMPORT:
            return None
        others = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec: Any = next(filter(None, (f.find_spec(name, *arguments) for f in others)), None)
        if not spec or not spec.loader:
            return spec
        execute = spec.loader.exec_module

        def execute_and_turn_off(module: Any) -> None:
            execute(module)
            if module.__name__ == name:
                AFTER_IMPORT[name](module)

        spec.loader.exec_module = execute_and_turn_off
        return spec


def is_globals(thing: object) -> bool:
    return type(thing) is dict and "__spec__" in thing


def belongs_to_program(names: dict[str, Any]) -> bool:
    file = names.get("__file__")
    if type(file) is not str:
        return names.get("__name__") == "__main__"
    return "-packages/" not in file and not file.startswith(os.path.dirname(os.__file__))


def holds_array(root: object, arrays: tuple[type, ...], arrayless: set[int]) -> bool:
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


def import_original_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, AfterImport())
atexit.register(drop_arrays)  # first, so it runs after the program's own
import_original_sitecustomize()
