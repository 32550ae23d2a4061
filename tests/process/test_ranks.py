"""Captures of a parallel job, in one directory."""

import re
import unittest

from harness import LIFE, SHIM, TOOL, ProcessTest, library

KEEP = {"GPUSHIM_OUTPUT": "out", "GPUSHIM_REPORT": "none"}


class Ranks(ProcessTest):
    def test_four_ranks_under_mpirun_merge_with_a_row_each(self):
        self.bare(
            *("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
            *("--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo"),
            *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "osc", "sm"),
            *("-n", 4, "-x", f"LD_PRELOAD={SHIM}", LIFE, "mpi_rank"),
            env=KEEP | {"HOME": self.directory, "SLURM_PROCID": 0},
        )
        report = self.report("out")
        self.assertEqual(sorted(process["rank"] for process in report["processes"]), [0, 1, 2, 3])
        self.assert_totals(report, allocations=8, leaked_blocks=1)
        self.assertEqual(max(len(site["pids"]) for site in report["sites"]), 4)

        text = self.bare(TOOL, "report", "out").stdout
        rows = re.findall(r"^ +(\d) +(\d) .*pid \d+", text, re.MULTILINE)
        self.assertEqual(rows, [("0", "1"), ("1", "1"), ("2", "5"), ("3", "1")], text)
        self.assertRegex(text, r"[Rr]ank 2 .*leak")

    def test_the_rank_is_the_innermost_launchers(self):
        for rank, env in [
            (3, {"PMI_RANK": 3}),
            (4, {"PMIX_RANK": 4}),
            (5, {"SLURM_PROCID": 5}),
            (6, {"RANK": 6, "LOCAL_RANK": 2}),
            (7, {"RANK": 7, "LOCAL_RANK": 3, "SLURM_PROCID": 1, "OMPI_COMM_WORLD_RANK": 1}),
            (8, {"PMI_RANK": 8, "SLURM_PROCID": 1}),
            (None, {"RANK": 9}),
            (None, {"PMI_RANK": "-1", "SLURM_PROCID": "1x", "PMIX_RANK": "9" * 30}),
        ]:
            (process,) = self.record(LIFE, "clean", env=env)["processes"]
            self.assertEqual(process["rank"], rank, env)

    def test_hosts_with_the_same_pid_and_clock_share_a_directory(self):
        hosts = ["../odd/name", "node1", "node2"]
        for host in hosts:
            env = KEEP | {"PRETEND_HOST": host}
            self.shimmed(LIFE, "leaks", 0, preload=[library("pretend"), SHIM], env=env)
        report = self.report("out")
        self.assertEqual(sorted(process["host"] for process in report["processes"]), hosts)
        self.assertEqual({process["pid"] for process in report["processes"]}, {1})
        self.assert_totals(report, allocations=12, leaked_blocks=3)


if __name__ == "__main__":
    unittest.main()
