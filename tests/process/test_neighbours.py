"""Other tools that hook the same calls, or have their own ideas about loading."""

import platform
import unittest

from harness import LEAK_VERDICT, LIFE, PARTS, SHIM, TOOL, ProcessTest, library

NEIGHBOUR = library("neighbour")
WORK = {"allocations": 4, "frees": 3, "cache_hits": 1, "leaked_blocks": 1}
x86_only = unittest.skipUnless(platform.machine() == "x86_64", "the patcher writes x86-64 code")


class Preloads(ProcessTest):
    def seen_by_neighbour(self, *preload):
        seen = set()
        for way in "next", "handle":
            report = self.record(LIFE, "leaks", 0, preload=preload, env={"NEIGHBOUR_ASKS": way})
            self.assert_totals(report, **WORK)
            seen.add(report["stdout"].splitlines()[-1])
        return seen

    def test_a_preload_in_front_sees_the_programs_calls(self):
        self.assertEqual(
            self.seen_by_neighbour(NEIGHBOUR, SHIM), {"neighbour: 4 allocations, 3 frees"}
        )

    def test_a_preload_behind_sees_what_reaches_the_driver(self):
        self.assertEqual(
            self.seen_by_neighbour(SHIM, NEIGHBOUR), {"neighbour: 3 allocations, 0 frees"}
        )

    def test_two_copies_of_the_library_do_not_recurse(self):
        copy = self.place(SHIM, "copy/libcopy.so")
        result = self.shimmed(LIFE, "leaks", 0, preload=[SHIM, copy])
        self.assertIn(LEAK_VERDICT, result.stderr)

    @unittest.skipUnless((PARTS / "life-asan").exists(), "no AddressSanitizer")
    def test_an_asan_program_runs_under_gpushim_run(self):
        # Older runtimes cannot cope with the address randomisation of newer kernels, and the leak
        # checker needs ptrace.
        command = "setarch", "--addr-no-randomize", TOOL, "run", PARTS / "life-asan", "leaks", 4
        for preload in [], [NEIGHBOUR]:
            result = self.shimmed(
                *command, preload=preload, env={"ASAN_OPTIONS": "detect_leaks=0"}, status=4
            )
            self.assertTrue(result.stderr.endswith(LEAK_VERDICT), result.stderr)
            self.assertIn("forget_block", result.stderr)
            self.assertEqual("neighbour: 4 allocations" in result.stdout, bool(preload))


class Patchers(ProcessTest):
    def patched(self, function, when, **env):
        """The frees and bytes that the patcher saw, and the blocks that the driver released."""
        report = self.record(LIFE, "patched", library("patcher"), function, when, env=env)
        self.assert_totals(report, allocations=5, frees=5, leaked_blocks=0)
        return tuple(map(int, report["stdout"].split()))

    def test_a_rewritten_got_sees_every_free_with_its_size(self):
        for when in "early", "late":
            self.assertEqual(self.patched("patcher_rewrite_got", when), (5, 5000, 0))

    @x86_only
    def test_ucx_can_move_a_hooks_prologue(self):
        for when in "early", "late":
            self.assertEqual(self.patched("patcher_move_prologue", when), (5, 5000, 0))

    @x86_only
    def test_a_patched_driver_sees_every_real_release(self):
        for when in "early", "late":
            for limit, releases in ("auto", 0), ("0", 5):
                frees, _, released = self.patched(
                    "patcher_overwrite_driver", when, GPUSHIM_CACHE_LIMIT=limit
                )
                self.assertEqual((frees, released), (releases, releases))


if __name__ == "__main__":
    unittest.main()
