"""Stacks are true, and taking them disturbs nothing."""

import collections
import re
import unittest

from harness import LEAK_VERDICT, PARTS, SHIM, STACKS, UNWINDER, ProcessTest, functions, library

ROUNDS = 500
WAYS = "fixed", "alloca", "vla", "aligned", "bare_frame", "signal", "signal_stack"
UNUSUAL = {"UNUSUAL_LEAF": 1}


class TrueFrames(ProcessTest):
    def assert_callers_apart(self, way, **more):
        report = self.record(STACKS, "callers", way, ROUNDS, **more)
        found = sorted(
            (name, site["allocations"], site["bytes"])
            for site in report["sites"]
            for name in functions(site)
            if name and name.startswith("caller_")
        )
        self.assertEqual(found, [(f"caller_{n}", ROUNDS, n * ROUNDS) for n in (1, 2, 3, 4)])
        for site in report["sites"]:
            self.assertIn("leaf", functions(site))
            self.assertIn(f"through_{way}", functions(site))
        return report

    def test_callers_are_never_confused(self):
        for way in WAYS:
            with self.subTest(way):
                self.assertEqual(self.assert_callers_apart(way)["notes"], [])

    def test_return_addresses_left_in_a_frame_are_not_taken_for_its_own(self):
        """The fewer the frames that count, the likelier it is that stale words match them all."""
        for way, depth in ("alloca", 3), ("vla", 4), ("aligned", 3), ("fixed_then_aligned", 4):
            with self.subTest(way):
                self.assert_callers_apart(way, env={"GPUSHIM_STACK_DEPTH": depth})
                self.assert_callers_apart(way, env={"GPUSHIM_STACK_DEPTH": depth + 2} | UNUSUAL)

    def test_ordinary_frames_are_those_that_libunwind_finds(self):
        def above_leaf(report):
            return {
                site["bytes"]: site["frames"][functions(site).index("leaf") + 1 :]
                for site in report["sites"]
            }

        for way in "fixed", "alloca", "vla", "aligned", "fixed_then_aligned":
            with self.subTest(way):
                ordinary = self.assert_callers_apart(way)
                by_libunwind = self.assert_callers_apart(way, env=UNUSUAL)
                self.assertIn("unusual_frame", functions(by_libunwind["sites"][0]))
                self.assertEqual(above_leaf(ordinary), above_leaf(by_libunwind))

    def test_without_the_private_unwinder_stacks_come_from_glibc(self):
        alone = self.alone(unwinder=False)
        for way in "vla", "signal":
            report = self.assert_callers_apart(way, preload=[alone])
            self.assertIn("libunwind could not be loaded", report["notes"][0])

    def test_a_damaged_unwinder_is_done_without(self):
        shim = self.place(SHIM, "libgpushim.so")
        (self.directory / UNWINDER.name).write_text("not a library")
        self.assertTrue(self.assert_callers_apart("fixed", preload=[shim])["notes"])

    def test_libraries_at_the_same_address_keep_their_own_frames(self):
        plugins = library("plugin1"), library("plugin2")
        for function in "plugin_churn", "plugin_churn_with_room":
            report = self.record(STACKS, "reloads", function, 5, *plugins)
            self.assertEqual(len(report["sites"]), 2)
            for site, n in zip(report["sites"], (2, 1), strict=True):
                self.assertEqual((site["allocations"], site["bytes"]), (5, 5 * n))
                self.assertEqual(site["frames"][0]["module"], str(library(f"plugin{n}")))
                self.assertIn(f"inside_plugin_{n}", functions(site))
                self.assertIn("reloads", functions(site))

    def test_a_library_opened_by_a_relative_name_gets_its_whole_path(self):
        plugin = self.place(library("plugin1"), "/".join(["long name " * 20] * 15) + "/plugin.so")
        name = plugin.relative_to(self.directory)
        (site,) = self.record(STACKS, "reloads", "plugin_churn", 1, name)["sites"]
        self.assertEqual(site["frames"][0]["module"], str(plugin))
        self.assertEqual(site["frames"][-1]["module"], str(STACKS))

    def test_every_path_through_a_recursion_is_a_site(self):
        report = self.record(STACKS, "many_sites", 300)
        self.assertEqual([site["allocations"] for site in report["sites"]], [1] * 301)


class Unwinder(ProcessTest):
    def test_the_global_scope_gains_no_unwinder(self):
        names = "backtrace", "_Unwind_RaiseException", "_Unwind_Backtrace", "unw_backtrace"
        for shim in SHIM, self.alone(unwinder=False):
            result = self.same_as_bare(STACKS, "global_scope", *names, preload=[shim])
            self.assertNotIn("unwind", result.stdout)

    def test_a_plugins_destructors_run_on_throw_thread_exit_and_cancel(self):
        env = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": "bindings"}
        report = self.record(STACKS, "exceptions", library("throws"), env=env)
        self.assert_totals(report, allocations=5, frees=5)
        (log,) = self.directory.glob("bindings.*")
        bindings = re.findall(r"file (\S+) .* to \S*/(\S+) .* symbol `_Unwind_", log.read_text())
        sources = {source for user, source in bindings if user != str(UNWINDER)}
        self.assertEqual(sources, {"libgcc_s.so.1"})

    def test_a_program_gets_its_own_libunwind(self):
        self.place(library("back"), "lib/libunwind.so.8")
        report = self.record(self.place(STACKS, "stacks"), "own_libunwind")
        self.assertEqual(report["notes"], [])
        self.assertIn("main", functions(report["sites"][0]))

    def assert_data_untouched(self):
        self.assertEqual([path.read_text() for path in self.directory.glob("data*")], ["data"] * 8)

    def test_reused_descriptors_are_left_alone(self):
        result = self.shimmed(STACKS, "reuses_descriptors", 3, env={"GPUSHIM_OUTPUT": "out"})
        self.assertTrue(result.stderr.endswith(LEAK_VERDICT), result.stderr)
        self.assert_data_untouched()
        self.assert_totals(self.report("out"), allocations=260)

    def test_a_file_that_took_stderrs_number_gets_no_report(self):
        for first in 0, 2:
            env = {"GPUSHIM_LEAK_EXITCODE": 9}
            result = self.shimmed(STACKS, "reuses_descriptors", first, env=env, status=9)
            self.assertEqual(result.stdout + result.stderr, "")
            self.assert_data_untouched()
            for path in self.directory.glob("data*"):
                path.unlink()

    def test_a_closed_stderr_costs_neither_the_status_nor_a_report_file(self):
        self.assertEqual(self.shimmed(STACKS, "closes_stderr").stderr, "")
        self.shimmed(STACKS, "closes_stderr", env={"GPUSHIM_REPORT": "report"})
        self.assertTrue((self.directory / "report").read_text().endswith(LEAK_VERDICT))

    def test_loader_traffic_beside_allocating_threads_does_not_hang(self):
        for shim in SHIM, self.alone(unwinder=False):
            env = {"PLUGIN_ALLOCATES": 1}
            report = self.record(
                STACKS, "loader_traffic", library("plugin1"), env=env, preload=[shim]
            )
            self.assert_totals(report, leaked_blocks=0)
            ours = [
                site for site in report["sites"] if "allocate_from_new_sites" in functions(site)
            ]
            self.assertEqual([site["allocations"] for site in ours], [1] * 1600)

    def test_nothing_is_read_above_a_stack_or_between_two(self):
        for scenario, allocations in ("stack_top", 1), ("stack_switch", 2):
            for shim in SHIM, library("gpushim-O0"):
                report = self.record(PARTS / "own-stacks", scenario, preload=[shim])
                self.assert_totals(report, allocations=allocations, leaked_blocks=0)
                self.assertIn("work", functions(report["sites"][0]))

    def test_a_guarded_free_beside_one_inside_the_loader_does_not_hang(self):
        report = self.record(PARTS / "races", "loader_lock", env={"GPUSHIM_CHECK": "guard"})
        self.assertEqual(report["hunt"]["guarded_blocks"], 2)

    def test_threads_that_start_together_leave_the_checks_working(self):
        for _ in range(10):
            env = {"GPUSHIM_POOL": "off", "GPUSHIM_CHECK": "digest"}
            report = self.record(PARTS / "races", "racing_init", env=env)
            self.assertEqual(report["hunt"]["digests"], 5)

    def test_a_child_forked_while_a_thread_unwinds_can_load_a_library(self):
        self.shimmed(STACKS, "forks_while_unwinding", 200)

    def system_calls(self, *scenario, **env):
        """Those between the scenario's two calls of getppid."""
        self.bare(
            *("strace", "-o", "trace", "-E", f"LD_PRELOAD={SHIM}", STACKS, *scenario),
            env={"GPUSHIM_REPORT": "none"} | env,
        )
        _, between, _ = re.split(r"getppid\(\).*\n", (self.directory / "trace").read_text())
        return collections.Counter(line.split("(")[0] for line in between.splitlines())

    def test_new_stacks_and_varying_frames_cost_no_system_call_each(self):
        calls = self.system_calls("new_stacks", 1000)
        self.assertLess(calls.total(), 100, calls)  # the heap and the capture grow

    def test_a_known_site_costs_no_system_call(self):
        for depth, env in (10, {}), (200, {}), (10, UNUSUAL):
            calls = self.system_calls("known_site", depth, 1000, **env)
            # Meeting the idle thread at a lock may cost a few.
            self.assertLess(calls.total() - calls["futex"] - calls["clock_nanosleep"], 1, calls)
            self.assertLess(calls.total(), 100, calls)


if __name__ == "__main__":
    unittest.main()
