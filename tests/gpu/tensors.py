#!/usr/bin/env python3
"""Checks on a real GPU that the report agrees with PyTorch and CuPy about what their pools hold."""

import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from objects import HERE, MIB, Checker, run_case
from run import conclude, gpu_host, usual_parser, workplace

TORCH = ["eager", "expandable", "stream_ordered", "threads", "hooks", "profiler", "graphs"]
TORCH += ["compiled", "refused"]
KEPT = {3: "REGISTRY[0]", 5: "K.items[0]", 7: "lru_cache", 11: "_global_forward_hooks"}


class PoolChecker(Checker):
    def torch(self, case):
        self.check(case, 0, sys.executable, HERE / "tensor_cases.py", self.build.tool, case)
        return ""

    def cupy(self, case):
        script = HERE / "cupy_pool.py"
        _, report = self.check(case, 0, sys.executable, script)
        found = {
            site["frames"][site["headline"]]["line"]: (site["allocations"], site["live_bytes"])
            for site in report["sites"]
            if site["pool"] == "CuPy"
        }
        assert found == {
            number: (int(mark[1]), int(mark[2]) * MIB)
            for number, line in enumerate(script.read_text().splitlines(), 1)
            if (mark := re.search(r"# (\d+) allocations, (\d+) live", line))
        }, found
        return f"{len(found)} lines"

    def pytest(self, case):
        command = sys.executable, "-m", "pytest", "-p", "no:cacheprovider", HERE / "kept_tests.py"
        workers = ["-n", "2"] if case == "xdist" else []
        _, report = self.check(case, 23, *command, *workers, flags=["--per-test"])
        found = {test["kept_bytes"] / MIB: test["kept"][0]["held_by"] for test in report["tests"]}
        assert len(report["tests"]) == len(KEPT), report["tests"]
        # PyTorch splits off no rest of 1 MiB, and xdist's order decides where there is one.
        rest = 1 if workers else 0
        for size, holder in KEPT.items():
            assert holder in (found.get(size) or found.get(size + rest) or ""), found
        return f"{len(KEPT)} of {report['tests_seen']} tests keep memory"


def main():
    parser = usual_parser(description=__doc__)
    arguments = parser.parse_args()
    cases = [(PoolChecker.torch, case, ["torch"]) for case in TORCH]
    cases += [(PoolChecker.cupy, "cupy_pool", ["cupy"])]
    cases += [(PoolChecker.pytest, case, ["torch", case]) for case in ("pytest", "xdist")]
    names = [f"objects-{case}" for _, case, _ in cases]
    with workplace(parser, arguments, names) as (build, root), ThreadPoolExecutor(16) as pool:
        checker = PoolChecker(build, root)

        def run(test, case, packages):
            if not all(map(gpu_host.package_directories, packages)):
                return "skip"
            return run_case(getattr(checker, test.__name__), case)

        return conclude(Counter(pool.map(lambda job: run(*job), cases)))


if __name__ == "__main__":
    sys.exit(main())
