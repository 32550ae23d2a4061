"""What Python runs at start-up under `gpushim run` and `check`.

Any version from 3.6 on may load it, and most never import a framework. So it is short, since each
start may compile it, and imports late.
"""

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


def import_ours(name: str) -> "Any":
    """None if it fails, as in a process that has outlived the run and its files."""
    sys.path.insert(0, os.path.dirname(__file__))
    try:
        return __import__(name)
    except Exception:
        return None
    finally:
        sys.path.remove(os.path.dirname(__file__))


def watch_cupy(execute: "Any", module: "Any") -> None:
    frameworks = import_ours("gpushim_frameworks")
    if frameworks:
        frameworks.watch_cupy(execute, module)
    else:
        execute(module)


def add_pytest_plugin(execute: "Any", config: "Any") -> None:
    """Lists it among pytest's own. PYTEST_PLUGINS would break a child that has lost our path."""
    execute(config)
    # Without the plugin, as where the library is not loaded, --per-test says that it saw no test.
    if hasattr(config, "default_plugins") and import_ours("gpushim_pytest"):
        config.default_plugins += ("gpushim_pytest",)


class AroundImport:
    """Has the function that is named after a module execute it."""

    def __init__(self) -> None:
        self.functions: dict[str, Any] = {}

    def find_spec(self, name: str, *arguments: "Any", **more: "Any") -> "Any":
        if name not in self.functions:
            return None
        function = self.functions.pop(name)  # the search comes through here again
        try:
            finders = [f for f in sys.meta_path if hasattr(f, "find_spec")]
            specs = (f.find_spec(name, *arguments, **more) for f in finders)
            spec: Any = next(filter(None, specs), None)
        finally:
            self.functions[name] = function
        if not spec or not spec.loader:
            return spec
        execute = spec.loader.exec_module

        def execute_ours(module: "Any") -> None:
            if module.__name__ == name:
                function(execute, module)
            else:
                execute(module)

        spec.loader.exec_module = execute_ours
        return spec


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


finder = AroundImport()
finder.functions["_pytest.config"] = add_pytest_plugin
if os.environ.get("GPUSHIM_STACK_DEPTH", "").strip() != "0":
    finder.functions["cupy.cuda.memory_hook"] = watch_cupy
if "_GPUSHIM_POOLS_OFF" in os.environ:
    import atexit

    ours = import_ours("gpushim_frameworks")
    finder.functions.update(cupy=ours.turn_off_in_cupy, jaxlib=ours.turn_off_in_jaxlib)
    atexit.register(ours.drop_arrays)  # first, so it runs after the program's own
sys.meta_path.insert(0, finder)
import_original_sitecustomize()
