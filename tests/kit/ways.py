"""The four ways to run a test program: on either driver, with or without the library."""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
import gpu_host

SKIPPED = 77


def parse(parser):
    parser.add_argument("--real", action="store_true", help="use the GPU, not the simulated driver")
    parser.add_argument("--build", type=Path, metavar="DIR", help="a build directory or a bundle")
    parser.add_argument("--library", type=Path, metavar="FILE", help="another build of it")
    arguments = parser.parse_args()
    if arguments.real and not gpu_host.gpu_name():
        print("no GPU")
        sys.exit(SKIPPED)
    return arguments


class Way:
    def __init__(self, arguments, shim):
        self.build = gpu_host.Build(arguments.build)
        self.real, self.shim = arguments.real, shim
        self.library = (arguments.library or self.build.library).resolve()
        self.base = gpu_host.bare_environment()

    def environment(self, **variables):
        environment = self.base | variables
        if not self.real:
            old = int(variables.get("SIM_VERSION", 13000)) < 12000
            environment["LD_LIBRARY_PATH"] = ":".join(
                f"{self.build.root}/tests/sim{folder}" for folder in ["/old"] * old + [""]
            )
        if self.shim:
            environment["LD_PRELOAD"] = str(self.library)
        return environment


def run(command, environment, timeout=50):
    """A hang comes back as a failure."""
    try:
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired as late:
        said = (late.stderr or b"")[-200:].decode(errors="replace")
        return subprocess.CompletedProcess(command, -9, "", f"no end after {timeout} s {said}")
