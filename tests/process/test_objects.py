"""Driver objects and the process's whole memory, from the library through to the verdict."""

import unittest

from harness import PARTS, TOOL, ProcessTest

OBJECTS, MIB = PARTS / "objects", 1 << 20
# The function that makes one, its kind, and the bytes of each.
MAKERS = {
    "stream": ("stream", 2 * MIB),
    "event": ("event", 0),
    "graph": ("graph", 0),
    "instance": ("graph", 2 * MIB),
    "user_object": ("graph", 0),
    "module": ("module", 2 * MIB),
    "texture": ("texture", 0),
    "context": ("context", 2 * MIB),
    "mempool": ("mempool", 0),
    "registered": ("registered", 4096),
    "ipc": ("ipc", MIB),
    "reservation": ("reservation", 0),
}
CALLS = {"launch": ("deep_launch", 300), "limit": ("footprint", 20)}


def function(site):
    return site["frames"][site["headline"]]["function"]


def leaks(report):
    return [
        (function(site), site["kind"], site["leaked_blocks"], site["leaked_bytes"])
        for site in report["sites"]
        if site["leaked_blocks"]
    ]


def taken(report):
    sites = [site for site in report["sites"] if site["kind"] == "driver"]
    return {site["cause"]: (function(site), site["bytes"] / MIB) for site in sites}


def reading(report):
    (device,) = report["processes"][0]["footprint"]["devices"]
    peak = [device["peak_bytes"], device["held_bytes_at_peak"]]
    return device["source"], *(None if size is None else size // MIB for size in peak)


class Objects(ProcessTest):
    def test_each_kind_leaks_at_its_line_and_is_released(self):
        for maker, (kind, size) in MAKERS.items():
            with self.subTest(maker):
                report = self.record(OBJECTS, "make", maker, 5, 3)
                self.assertEqual(leaks(report), [(maker, kind, 3, 3 * size)])
                self.assert_totals(report, leaked_objects=3, leaked_blocks=0)
                self.assertEqual(leaks(self.record(OBJECTS, "make", maker, 5, 0)), [])

    def test_the_gate(self):
        leak = "--", OBJECTS, "make", "event", 2, 2
        self.assertIn("leaked 2 events", self.bare(TOOL, "check", *leak, status=23).stderr)
        self.bare(TOOL, "check", "--leak-kinds", "memory", *leak)

    def test_a_directorys_name_excuses_nothing(self):
        for name in "triton", "libnvinfer.so":
            program = self.place(OBJECTS, f"{name}/app")
            self.bare(TOOL, "check", program, "make", "module", 2, 2, status=23)

    def test_without_the_tool(self):
        def run(status, **env):
            command = OBJECTS, "make", "event", 2, 2
            env["GPUSHIM_LEAK_EXITCODE"] = 9
            return self.shimmed(*command, preload=[self.alone()], env=env, status=status).stderr

        self.assertRegex(run(9), r"(?s) 0 allocations.*2 of kind event.*2 objects never released")
        self.assertNotIn("no leaks", run(0, GPUSHIM_LEAK_KINDS="memory"))

    def test_a_reset_excuses_only_a_lone_module(self):
        for maker, count, leaked in ("stream", 1, 1), ("module", 1, 0), ("module", 2, 2):
            report = self.record(OBJECTS, "make", maker, count, count, "reset")
            self.assert_totals(report, leaked_objects=leaked)

    def test_a_number_is_known_only_in_its_context(self):
        report = self.record(OBJECTS, "same_number_in_two_contexts")
        self.assertEqual(leaks(report), [("texture", "texture", 1, 0)])

    def test_the_runtimes_code_is_not_the_programs(self):
        report = self.record(OBJECTS, "the_runtimes_module")
        self.assertEqual((leaks(report), taken(report)), ([], {"code": ("the_runtimes_module", 6)}))

    def test_a_refused_release_is_named(self):
        self.assertIn("refused with error 900", self.shimmed(OBJECTS, "refused_destroy").stderr)

    def test_threads_that_are_given_each_others_handles(self):
        report = self.record(OBJECTS, "threads")
        self.assertEqual(leaks(report), [("mempool", "mempool", 4, 0)])
        self.assert_totals(report, objects=40004)


class Footprint(ProcessTest):
    def test_nvml_gives_the_process_alone(self):
        for neighbours in [], [1], [3]:
            report = self.record(OBJECTS, "footprint", *neighbours)
            self.assertEqual(taken(report), CALLS | {"context": ("start", 50)})
            self.assertEqual(reading(report), ("nvml", 50 + 300 + 64 + 128, 64 + 128))
            self.assert_totals(report, allocations=2, peak_live_bytes=192 * MIB, leaked_objects=0)

    def test_without_nvml_it_is_an_estimate(self):
        report = self.record(OBJECTS, "footprint", env={"SIM_NVML": 0})
        self.assertEqual(taken(report), CALLS)
        self.assertEqual(reading(report), ("estimate", 300 + 64 + 128, 64 + 128))

    def test_no_estimate_beside_a_process_that_allocates(self):
        report = self.record(OBJECTS, "footprint", 1, env={"SIM_NVML": 0})
        self.assertEqual((taken(report), reading(report)), ({}, (None, None, None)))

    def test_a_lone_stranger_in_nvmls_list_is_not_taken_for_us(self):
        report = self.record(OBJECTS, "footprint", 1, env={"SIM_NVML": "others"})
        self.assertEqual((taken(report), reading(report)), ({}, (None, None, None)))

    def test_nvml_is_used_once_it_has_started(self):
        report = self.record(OBJECTS, "footprint", env={"SIM_NVML": "slow"})
        self.assertEqual((reading(report)[0], taken(report)["limit"]), ("nvml", CALLS["limit"]))

    def test_a_small_stack_is_not_overrun(self):
        self.assert_totals(self.record(OBJECTS, "small_stack"), allocations=2, frees=2)

    def test_each_graphs_upload_is_its_own(self):
        for env in {}, {"SIM_NVML": 0}:
            report = self.record(OBJECTS, "stream_after_graphs", env=env)
            self.assertEqual(taken(report), {"graph": ("upload", 300)})
            self.assertEqual(leaks(report), [("stream", "stream", 1, 2 * MIB)])

    def test_another_threads_allocation_is_not_charged_to_a_stream(self):
        report = self.record(OBJECTS, "stream_during_an_allocation")
        self.assertEqual(leaks(report), [("stream", "stream", 1, 0)])


if __name__ == "__main__":
    unittest.main()
