#!/usr/bin/env python3
"""Checks on a real GPU that the report agrees with PyTorch about the tensors inside its pool."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from objects import run_case
from run import conclude, gpu_host, tail, usual_parser, workplace

SCRIPT = Path(__file__).resolve().with_name("tensor_cases.py")
CASES = ["eager", "expandable", "stream_ordered", "threads", "hooks", "profiler", "graphs"]
CASES += ["compiled", "refused"]


def main():
    parser = usual_parser(description=__doc__)
    arguments = parser.parse_args()
    with workplace(parser, arguments, [f"tensors-{case}" for case in CASES]) as (build, root):

        def checked(case):
            captures = root / f"tensors-{case}"
            command = [sys.executable, SCRIPT, build.tool, captures, case]
            done = subprocess.run(
                [build.tool, "check", "--output", captures, "--", *command],
                env=gpu_host.bare_environment(),
                capture_output=True,
                text=True,
                errors="replace",
                timeout=120,
                check=False,
            )
            assert not done.returncode, f"it exited {done.returncode}{tail(done.stderr, 25)}"
            return ""

        if not gpu_host.package_directories("torch"):
            return conclude(Counter(skip=len(CASES)))
        with ThreadPoolExecutor(len(CASES)) as pool:
            return conclude(Counter(pool.map(lambda case: run_case(checked, case), CASES)))


if __name__ == "__main__":
    sys.exit(main())
