"""What the GPU tests and the benchmarks need to know about the machine and the build.

As a program, exits 0 if there is a GPU.
"""

import ctypes
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def gpu_name() -> str | None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    if hasattr(driver, "sim"):  # the simulated one
        return None
    name = ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        return None
    return name.value.decode()


def package_directories(name: str) -> list[Path]:
    """Where a Python package lies, found without the cost of importing it."""
    spec = importlib.util.find_spec(name)
    return [Path(path) for path in (spec and spec.submodule_search_locations) or []]


def toolkit_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=TOOLKIT / "bin")


def bare_environment() -> dict[str, str]:
    """This environment without gpushim or allocator settings, and with NVIDIA's library paths."""
    unwanted = ("GPUSHIM_", "LD_PRELOAD", "PYTORCH_")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(unwanted)}
    # A framework must load the libraries of its own wheels, so those come before the toolkit's.
    wheels = [lib for path in package_directories("nvidia") for lib in sorted(path.glob("*/lib"))]
    search = [*wheels, os.environ.get("LD_LIBRARY_PATH"), TOOLKIT / "lib64"]
    search += [TOOLKIT / "extras/CUPTI/lib64"]
    environment["LD_LIBRARY_PATH"] = ":".join(str(path) for path in search if path)
    return environment


class Build:
    """A build directory or an unpacked bundle. Programs have the same relative paths in both."""

    def __init__(self, root: Path | None) -> None:
        if root is None:
            root = ROOT if (ROOT / "bin/gpushim").exists() else default_build_directory()
        self.root = root.resolve()
        bundled = (self.root / "bin/gpushim").exists()
        self.tool = self.root / ("bin" if bundled else "report") / "gpushim"
        self.library = self.root / ("lib" if bundled else "shim") / "libgpushim.so"
        if not self.library.exists():
            sys.exit(f"{self.library} is missing: run scripts/build all gpu-programs")

    def report(self, captures: Path, *flags: str) -> str:
        command = [str(self.tool), "report", *flags, str(captures)]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=120, check=False
        )
        if done.returncode:
            raise RuntimeError(f"gpushim report exited {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def json_report(self, captures: Path) -> Any:
        return json.loads(self.report(captures, "--format", "json"))


def default_build_directory() -> Path:
    return ROOT / os.environ.get("BUILD_DIR", "build")


if __name__ == "__main__":
    sys.exit(gpu_name() is None)
