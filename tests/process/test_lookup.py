"""Every route to the driver is seen, and every other lookup gives what it gave before."""

import itertools
import re
import subprocess
import sys
import unittest
from pathlib import Path

from harness import LIFE, LOOKUP, SHIM, SIM, UNWINDER, ProcessTest, library

BUILDS = SHIM, library("gpushim-O0")
FORWARDERS = ["forward", "forward-some"]
FRONT, BACK = library("front"), library("back")
RUNTIME = LOOKUP, "runtime", "cuGetProcAddress_v2", 12000, 0
TABLE = (Path(__file__).parents[2] / "shim/driver/hooks.def").read_text()
WORK = {"allocations": 10, "frees": 9, "launches": 10, "leaked_blocks": 1, "leaked_bytes": 1000}


def exports(path, kinds="TW"):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    return {name for _, kind, name in map(str.split, listing.splitlines()) if kind in kinds}


def hooked():
    loader = {"dlsym", "dlopen", "dlclose", "__gmon_start__"}
    names = exports(SHIM) - loader - {"getenv", "_exit", "_Exit", "quick_exit"}
    return sorted(name for name in names if not re.match("gpushim_hook_|_ZN", name))


def words_of(name):
    """As the table has it. The unit tests hold that against the headers."""
    row = re.search(rf"\({re.sub('_pt(sz|ds)$', '', name)},.*", TABLE)[0]
    return 14 if "WITH_64_BYTES" in row else [*re.findall(r"words = (\d+)", row), 6][0]


class Scopes(ProcessTest):
    def answers(self, scope, *names):
        for shim in BUILDS:
            with self.subTest(shim=shim.name, scope=scope):
                result = self.same_as_bare(LOOKUP, "scopes", FRONT, scope, *names, preload=[shim])
                self.assertEqual(result.stderr, "")
        return self.bare(LOOKUP, "scopes", FRONT, scope, *names).stdout.splitlines()

    def test_rtld_next_keeps_its_caller(self):
        for scope in "local", "global":
            lines = self.answers(scope, "shared", "cuShared", "cuDeviceGetCount", "missing")
            self.assertIn("shared next-again 2", lines)

    def test_rtld_default_keeps_a_local_plugins_scope(self):
        lines = self.answers("local", "back_only", "cuBackOnly")
        self.assertIn("cuBackOnly default 2", lines)
        self.assertIn("cuBackOnly main-default 0", lines)

    def test_hooked_names_outside_the_driver_are_found_as_before(self):
        for scope in "local", "global":
            lines = self.answers(scope, "cuMemGetInfo_v2", "cuMemFree_v2", "cuInit")
            self.assertIn("cuMemGetInfo_v2 next 2", lines)

    def test_a_forwarding_library_does_not_get_itself_back(self):
        self.assertIn("cudnnCreate handle 12", self.answers("global", "cudnnCreate"))

    def test_dlopen_keeps_the_callers_runpath(self):
        program = self.place(LOOKUP, "lookup")
        self.place(FRONT, "lib/libfront.so")
        self.place(BACK, "lib/libback.so")
        self.place(BACK, "lib/lib/libdeep.so")
        for shim in BUILDS:
            self.shimmed(program, "library_runpath", "libfront.so", "libdeep.so", preload=[shim])


class Routes(ProcessTest):
    def test_the_runtimes_route_gives_exact_counts(self):
        for resolver in "cuGetProcAddress", "cuGetProcAddress_v2":
            for version, flag in (11030, 1), (11030, 2), (12000, 0), (13000, 2):
                with self.subTest(resolver=resolver, version=version, flag=flag):
                    report = self.record(LOOKUP, "runtime", resolver, version, flag)
                    self.assert_totals(report, **WORK)
                    self.assertGreaterEqual(report["totals"]["cache_hits"], 7)

    def test_the_unoptimised_library_counts_the_same(self):
        self.assert_totals(self.record(*RUNTIME, preload=BUILDS[1:]), **WORK)

    def test_a_driver_in_the_global_scope_is_seen_without_its_handle(self):
        for handle in "default", "next":
            self.assert_totals(self.record(LOOKUP, "global_driver", handle), **WORK)

    def test_an_old_driver_is_recorded_and_pooled(self):
        old = {"driver": SIM / "old", "env": {"SIM_VERSION": 11040}}
        report = self.record(LOOKUP, "runtime", "cuGetProcAddress", 11030, 0, **old)
        self.assert_totals(report, **WORK)
        self.assertGreaterEqual(report["totals"]["cache_hits"], 7)

    def test_a_driver_on_the_programs_runpath_is_the_one_used(self):
        program = self.place(LOOKUP, "lookup")
        self.place(SIM / "libcuda.so.1", "lib/libcuda.so.1")
        self.assert_totals(self.record(program, *RUNTIME[1:], driver=""), **WORK)

    def forwarder(self, name):
        self.place(library("simback"), "front/libsimback.so")
        return self.place(library(name), "front/libcuda.so.1").parent

    def test_a_forwarding_driver_counts_once(self):
        for name in FORWARDERS:
            with self.subTest(name):
                report = self.record(LIFE, "leaks", 0, driver=self.forwarder(name))
                self.assert_totals(report, allocations=4, frees=3, cache_hits=1, leaked_blocks=1)

    def test_the_resolver_of_a_forwarding_driver_is_followed(self):
        for name in FORWARDERS:
            with self.subTest(name):
                self.assert_totals(self.record(*RUNTIME, driver=self.forwarder(name)), **WORK)

    def test_a_preload_that_gives_our_handle_out_for_the_driver(self):
        redirect = library("redirect")
        setting = {"preload": (SHIM, redirect), "driver": f"{SIM}:{redirect.parent}"}
        self.assert_totals(self.record(*RUNTIME, **setting), **WORK)
        self.shimmed(LOOKUP, "by_handle", "cuDeviceGetCount", "cuMemAlloc_v2", **setting)
        report = self.record(LIFE, "leaks", 0, **setting)
        self.assert_totals(report, allocations=4, frees=3, cache_hits=1, leaked_blocks=1)

    def test_a_moved_and_renamed_library_works(self):
        moved = self.place(SHIM, "elsewhere/libother.so")
        self.place(UNWINDER, "elsewhere")
        report = self.record(*RUNTIME, preload=[moved.relative_to(self.directory)])
        self.assert_totals(report, **WORK)
        self.assertEqual(report["notes"], [])

    def test_every_hooked_name_resolves_to_the_drivers_variant(self):
        names = sorted({name.split("_")[0] for name in hooked()})
        lines = self.same_as_bare(LOOKUP, "variants", *names, env={"SIM_VERSION": 14000}).stdout
        self.assertEqual(lines.count("\n"), len(names) * 6 * 2)
        self.assertIn("cuMemAlloc 2000 1 cuMemAlloc\n", lines)
        self.assertIn("cuCtxSynchronize 13000 1 cuCtxSynchronize_v2\n", lines)
        self.assertIn("cuMemcpyDtoH 14000 2 cuMemcpyDtoH_v2_ptds\n", lines)

    def test_every_hook_passes_its_arguments_and_result_intact(self):
        modelled = exports(SIM / "libcuda.so.1", "T")
        names = [name for name in hooked() if re.sub("_pt(sz|ds)$", "", name) not in modelled]
        self.assertGreater(len(names), 300)
        pairs = [word for name in names for word in (name, words_of(name))]
        for shim in BUILDS:
            result = self.same_as_bare(LOOKUP, "arguments_arrive", *pairs, preload=[shim])
            self.assertEqual(result.stdout.splitlines(), [f"{name} 801 intact" for name in names])

    def test_each_launch_form_reaches_its_variant_and_counts(self):
        forms = "cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel"
        for flag, suffix in (1, ""), (2, "_ptsz"):
            report = self.record(LOOKUP, "launches", flag)
            self.assertEqual(report["stdout"].split(), [form + suffix for form in forms])
            launches = {kernel["name"]: kernel["launches"] for kernel in report["kernels"]}
            self.assertEqual(launches, {"mix": 3, "(graph launch)": 1})


class Bystanders(ProcessTest):
    def test_only_the_c_library_is_needed(self):
        for path in SHIM, UNWINDER:
            listing = subprocess.check_output(["readelf", "-d", path], text=True)
            for name in re.findall(r"\(NEEDED\).*\[(.*)\]", listing):
                self.assertRegex(name, r"^(libc|libdl|libpthread)\.so|^ld-linux")

    def test_only_hooks_are_exported(self):
        self.assertEqual([name for name in hooked() if not re.match("cu[A-Z]", name)], [])

    def test_programs_without_cuda_notice_nothing(self):
        env = {"GPUSHIM_OUTPUT": "out", "GPUSHIM_REPORT": "report", "GPUSHIM_TYPO": "1"}
        maps = "import ctypes, ssl; print('libcuda' in open('/proc/self/maps').read())"
        for command in [
            ["true"],
            ["sh", "-c", "ls /proc/self/fd | cat"],
            [sys.executable, "-c", maps],
            [LIFE, "idle"],
            [LIFE, "asks_only"],
        ]:
            with self.subTest(command):
                self.assertEqual(self.same_as_bare(*command, env=env).stderr, "")
                self.assertEqual(list(self.directory.iterdir()), [])

    def test_without_a_driver_cuda_does_not_look_present(self):
        if self.bare(LOOKUP, "probe", driver="", status=None).returncode:
            self.skipTest("a driver is installed")
        for shim in BUILDS:
            self.assertEqual(self.shimmed(LOOKUP, "probe", driver="", preload=[shim]).stderr, "")


class Unseen(ProcessTest):
    def hidden(self, *arguments, **env):
        return self.shimmed(LOOKUP, "hidden_plugin", *arguments, env=env).stderr

    def test_use_through_dlvsym_is_declared(self):
        self.assert_incomplete(self.shimmed(LOOKUP, "hidden_by_dlvsym").stderr)

    def test_use_in_another_namespace_is_declared(self):
        for more in [], ["seen"], ["seen", "closed"]:
            with self.subTest(more):
                self.assert_incomplete(self.hidden("dlmopen", library("plugin1"), *more))

    def test_a_deeply_bound_plugin_is_seen_whole(self):
        """Lazily bound or not, with the driver loaded before or with it, from its constructor."""
        for way, more in itertools.product(("deepbind", "deepbind-now"), ([], ["seen", "closed"])):
            with self.subTest(way=way, more=more):
                command = LOOKUP, "hidden_plugin", way, library("plugin1"), *more
                report = self.record(*command, env={"PLUGIN_ALLOCATES": 1})
                self.assert_totals(report, allocations=2 + bool(more), leaked_bytes=4096)
                self.assertFalse(report["processes"][0]["pool_reason"])

    def test_a_deeply_bound_plugin_that_looks_the_driver_up_is_seen(self):
        for handle in "driver", "default":
            command = LOOKUP, "hidden_plugin", "deepbind", library("plugin1"), "seen"
            report = self.record(*command, env={"PLUGIN_ASKS": handle})
            self.assert_totals(report, allocations=2, leaked_bytes=4096)

    def test_one_without_start_files_is_declared_and_stops_the_pool(self):
        stderr = self.hidden("deepbind", library("plugin-bare"), "seen")
        self.assert_incomplete(stderr)
        self.assertIn("RTLD_DEEPBIND", stderr)

    def test_a_constructor_may_release_a_context_while_the_library_loads_nvml(self):
        script = f"import ctypes; ctypes.CDLL({str(library('plugin1'))!r})"
        env = {"PLUGIN_ALLOCATES": 1, "PLUGIN_RELEASES": 1}
        self.assert_totals(self.record(sys.executable, "-c", script, env=env), allocations=4)

    def test_a_deep_load_that_fails_leaves_the_pool_on(self):
        script = f"""if True:
            import ctypes, contextlib, os
            ctypes.CDLL("libcuda.so.1").cuInit(0)
            plugin = ctypes.CDLL({str(library("plugin1"))!r})
            with contextlib.suppress(OSError):
                ctypes.CDLL({str(library("importer"))!r}, os.RTLD_DEEPBIND)
                os.abort()
            plugin.plugin_churn(64)"""
        report = self.record(sys.executable, "-c", script, env={"PLUGIN_ALLOCATES": 1})
        self.assertFalse(report["processes"][0]["pool_reason"])

    def test_a_deep_load_on_one_thread_is_judged_whatever_the_others_do(self):
        for first, second, complete in [
            (library("plugin-bare"), library("plugin-bare"), False),
            ("libc.so.6", library("plugin1"), True),
        ]:
            script = f"""if True:
                import ctypes, os, threading
                ctypes.CDLL("libcuda.so.1").cuInit(0)
                load = threading.Thread(target=ctypes.CDLL, args=({str(first)!r}, os.RTLD_DEEPBIND))
                load.start(), load.join()
                ctypes.CDLL({str(second)!r}).plugin_leak(64)"""
            stderr = self.shimmed(sys.executable, "-c", script).stderr
            self.assertEqual("incomplete" not in stderr, complete, stderr)

    def test_a_hidden_plugin_without_cuda_is_no_gap(self):
        for way in "deepbind", "dlmopen":
            with self.subTest(way):
                self.assertIn("gpushim: no leaks", self.hidden(way, FRONT, "seen"))
                self.assertEqual(self.hidden(way, FRONT), "")


class UnknownEntryPoints(ProcessTest):
    def test_a_free_has_waited_for_what_one_could_see(self):
        for way in "dlsym", "default", "resolver", library("importer"):
            report = self.record(LOOKUP, "unknown", way, "observe", driver=SIM / "future")
            self.assertEqual(report["processes"][0]["waited_frees"], 2, way)

    def test_one_that_may_open_a_capture_stops_the_pool_when_it_is_called(self):
        for use, stops in ("observe", False), ("capture", True):
            report = self.record(LOOKUP, "unknown", "dlsym", use, driver=SIM / "future")
            self.assertEqual("cuFutureCapture" in report["processes"][0]["pool_reason"], stops)

    def test_one_that_may_release_or_make_something_is_named_once_it_is_called(self):
        for use in "observe", "cuFutureUnload", "cuFutureStreamCreate":
            report = self.record(LOOKUP, "unknown", "dlsym", use, driver=SIM / "future")
            named = re.findall(r"cuFuture\w+", " ".join(report["incomplete_reasons"]))
            self.assertEqual(named, [use] * (use != "observe"))

    def test_importing_such_a_one_stops_it_without_a_call(self):
        preload = [SHIM, library("capturer")]
        (process,) = self.record(LIFE, "clean", preload=preload, driver=SIM / "future")["processes"]
        self.assertIn("cuFutureCapture", process["pool_reason"])


if __name__ == "__main__":
    unittest.main()
