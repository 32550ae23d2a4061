"""Every route to the driver is seen, and every other lookup gives what it gave before."""

import re
import subprocess
import sys
import unittest

from harness import LIFE, LOOKUP, SHIM, SIM, UNWINDER, ProcessTest, library

BUILDS = SHIM, library("gpushim-O0")
FORWARDERS = ["forward", "forward-some"]
FRONT, BACK = library("front"), library("back")
RUNTIME = LOOKUP, "runtime", "cuGetProcAddress_v2", 12000, 0
WORK = {"allocations": 10, "frees": 9, "launches": 10, "leaked_blocks": 1, "leaked_bytes": 1000}


def exports(path, kinds="TW"):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    return {name for _, kind, name in map(str.split, listing.splitlines()) if kind in kinds}


def hooked():
    return sorted(exports(SHIM) - {"dlsym", "dlopen", "dlclose", "getenv"})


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
                    self.assert_totals(report, cache_hits=9, **WORK)

    def test_the_unoptimised_library_counts_the_same(self):
        self.assert_totals(self.record(*RUNTIME, preload=BUILDS[1:]), **WORK)

    def test_a_driver_in_the_global_scope_is_seen_without_its_handle(self):
        for handle in "default", "next":
            self.assert_totals(self.record(LOOKUP, "global_driver", handle), **WORK)

    def test_an_old_driver_is_recorded_and_not_pooled(self):
        old = {"driver": SIM / "old", "env": {"SIM_VERSION": 11040}}
        report = self.record(LOOKUP, "runtime", "cuGetProcAddress", 11030, 0, **old)
        self.assert_totals(report, cache_hits=0, **WORK)
        self.assertIn("CUDA 11.4", report["processes"][0]["pool_reason"])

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
                self.assert_totals(report, allocations=4, frees=3, cache_hits=2, leaked_blocks=1)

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
        self.assert_totals(report, allocations=4, frees=3, cache_hits=2, leaked_blocks=1)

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
        for shim in BUILDS:
            result = self.same_as_bare(LOOKUP, "arguments_arrive", *names, preload=[shim])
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

    def test_use_by_a_hidden_plugin_is_declared(self):
        for way in "deepbind", "dlmopen":
            with self.subTest(way):
                self.assert_incomplete(self.hidden(way, library("plugin1")))

    def test_a_hidden_plugin_beside_visible_calls_is_declared(self):
        for way, *more in ["deepbind"], ["deepbind", "closed"], ["dlmopen"], ["dlmopen", "closed"]:
            with self.subTest(way=way, more=more):
                self.assert_incomplete(self.hidden(way, library("plugin1"), "seen", *more))

    def test_a_hidden_plugin_that_looks_the_driver_up_is_declared(self):
        self.assert_incomplete(self.hidden("deepbind", library("plugin1"), "seen", PLUGIN_ASKS=1))

    def test_deep_binding_stops_the_pool(self):
        (process,) = self.record(LOOKUP, "hidden_plugin", "deepbind", FRONT, "seen")["processes"]
        self.assertEqual(process["wait"], "wait")
        self.assertIn("RTLD_DEEPBIND", process["pool_reason"])

    def test_a_hidden_plugin_without_cuda_is_no_gap(self):
        for way in "deepbind", "dlmopen":
            with self.subTest(way):
                self.assertIn("gpushim: no leaks", self.hidden(way, FRONT, "seen"))
                self.assertEqual(self.hidden(way, FRONT), "")


class UnknownEntryPoints(ProcessTest):
    def frees(self, way, use):
        """How many of the two frees took the barrier, and why the others waited."""
        (process,) = self.record(LOOKUP, "unknown", way, use, driver=SIM / "future")["processes"]
        self.assertEqual(process["barrier_frees"] + process["waited_frees"], 2)
        return process["barrier_frees"], "cuFutureObserve" in process["wait_reason"]

    def test_looking_one_up_keeps_privacy(self):
        for way in "dlsym", "default", "resolver":
            self.assertEqual(self.frees(way, "looks"), (2, False), way)

    def test_calling_one_pays_the_wait_and_ends_privacy(self):
        for way in "dlsym", "default", "resolver", library("importer"):
            self.assertEqual(self.frees(way, "calls"), (1, True), way)

    def test_importing_one_ends_privacy_without_a_call(self):
        self.assertEqual(self.frees(library("importer"), "looks"), (1, True))
        preload = [SHIM, library("importer")]
        (process,) = self.record(LIFE, "clean", preload=preload, driver=SIM / "future")["processes"]
        self.assertEqual((process["barrier_frees"], process["waited_frees"]), (0, 1))


if __name__ == "__main__":
    unittest.main()
