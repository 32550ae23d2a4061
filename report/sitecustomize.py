"""What Python runs at start-up under --no-framework-pools. Any version from 3.7 on may load it."""

from __future__ import annotations

import gc
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


class CupyWithoutPool:
    """CuPy has no variable for it, so this makes the documented call once it is imported."""

    def find_spec(self, name: str, *arguments: Any) -> Any:
        if name != "cupy":
            return None
        others = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec: Any = next(filter(None, (f.find_spec(name, *arguments) for f in others)), None)
        if not spec or not spec.loader:
            return spec
        execute = spec.loader.exec_module

        def execute_and_turn_off(module: Any) -> None:
            execute(module)
            if module.__name__ == "cupy":
                module.cuda.set_allocator(None)

        spec.loader.exec_module = execute_and_turn_off
        return spec


class Sweeper:
    """Python never destroys the globals of a module that an extension still refers to, as one
    autograd hook does, and all their tensors would pass for leaks. Kept in sys, this object dies
    after every other module has had its turn, and empties those of the program that are left."""

    def __init__(self) -> None:
        self.get_objects = gc.get_objects
        self.collect = gc.collect
        self.standard_library = os.path.dirname(os.__file__)
        self.code = type(os), type(os.walk), type(len), type

    def is_the_programs(self, names: dict[Any, Any]) -> bool:
        file = names.get("__file__")
        if type(file) is not str:
            return names.get("__name__") == "__main__"
        return "-packages/" not in file and not file.startswith(self.standard_library)

    def __del__(self) -> None:
        for names in [o for o in self.get_objects() if type(o) is dict and "__spec__" in o]:
            if not self.is_the_programs(names):
                continue
            # Last first, and the code stays, so that destructors find what they use.
            for name in reversed(list(names)):
                if not issubclass(type(names.get(name)), self.code):
                    names[name] = None
        self.collect()


def load_the_one_that_this_hides() -> None:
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


sys.meta_path.insert(0, CupyWithoutPool())
vars(sys)["_gpushim_sweeper"] = Sweeper()
load_the_one_that_this_hides()
