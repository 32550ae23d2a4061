#!/usr/bin/env python3
"""Holds the hook table against the CUDA headers and the built library.

usage: hook_table.py CUDA_INCLUDE LIBRARY
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[4]
INCLUDE, LIBRARY = Path(sys.argv[1]), sys.argv[2]


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def rows():
    """{name: (handler, columns)}. The handler is "forward" without one, or None if unhooked."""
    table = {}
    hooks, *others = (
        (ROOT / path).read_text()
        for path in (
            "shim/driver/hooks.def",
            "shim/driver/passthrough.def",
            "tests/sim/queries.def",
        )
    )
    for twin, name, columns in re.findall(r"^HOOK(_PTSZ|_PTDS)?\((\w+), (.*)\)$", hooks, re.M):
        handler = [*re.findall(r"on_\w+", columns), "forward"][0]
        table |= {name + suffix: (handler, columns) for suffix in ("", twin.lower())}
    return table | dict.fromkeys(re.findall(r"^PASS\((\w+)\)$", "".join(others), re.M), (None, ""))


def prototypes():
    """{exported name: parameters}, for every version and stream variant that cuda.h declares."""
    found = {}
    for macro in ("NDEBUG", "__CUDA_API_VERSION_INTERNAL", "CUDA_API_PER_THREAD_DEFAULT_STREAM"):
        text = output("cc", "-E", "-P", f"-D{macro}", str(INCLUDE / "cuda.h"))
        for name, parameters in re.findall(r"\bCUresult\s+(cu[A-Z]\w*)\s*\(([^)]*)\)\s*;", text):
            found.setdefault(name, [parameter.strip() for parameter in parameters.split(",")])
    return found


def interop_prototypes():
    """These headers need OpenGL's and the like, so they are only searched."""
    texts = [path.read_text() for path in INCLUDE.glob("cuda[GEVP]*.h") if "Type" not in path.name]
    found = re.findall(r"CUDAAPI\s+(cu[A-Z]\w*)\s*\(([^)]*)\)", "".join(texts))
    return {name: [part.strip() for part in parameters.split(",")] for name, parameters in found}


ROWS, PROTOTYPES = rows(), interop_prototypes() | prototypes()
HOOKED = {name: row for name, row in ROWS.items() if row[0]}


class HookTable(unittest.TestCase):
    def test_every_entry_point_is_classified(self):
        self.assertGreater(len(PROTOTYPES), 600)
        unclassified = sorted(PROTOTYPES.keys() - ROWS.keys())
        self.assertFalse(unclassified, "list each in hooks.def, passthrough.def or queries.def")

    def test_each_row_passes_on_its_arguments_and_reads_no_more(self):
        for name in HOOKED.keys() & PROTOTYPES.keys():
            by_value = {p.split()[0] for p in PROTOTYPES[name] if "*" not in p}
            self.assertFalse({"float", "double"} & by_value, name)
            count, flags = len(PROTOTYPES[name]), HOOKED[name][1]
            self.assertEqual(re.findall(r"words = (\d+)", flags), [str(count)] * (count > 6), name)
            handles = {"CUipcMemHandle", "CUipcEventHandle", "CUeglFrame"} & by_value
            self.assertEqual("WITH_64_BYTES" in flags, bool(handles), name)

    def test_every_copy_and_memset_that_can_name_a_block_has_its_bounds_checked(self):
        for name, (handler, flags) in ROWS.items():
            is_32_bit = name + "_v2" in ROWS and "Batch" not in name
            self.assertEqual(".shape" in flags, handler in ("on_copy", "on_graph_node"), name)
            if re.match(r"cu(Memcpy(?!AtoA)|Memset)", name) and not is_32_bit:
                self.assertEqual(handler, "on_copy", name)

    def test_each_row_points_at_the_argument_that_its_handler_reads(self):
        wanted = {
            "on_copy": r"nodeParams|[a-z]Params$",
            "on_(address_range|pointer_.*|block_.*)": r"CUdeviceptr \w|void ?\* ?p$",
            "on_graph_node": r"CUgraphNodeParams",
            "on_context_flags|on_alloc_pinned": r"unsigned int [fF]lags",
        }
        checked = 0
        for name in HOOKED.keys() & PROTOTYPES.keys():
            handler, flags = HOOKED[name]
            index = re.search(r"arg = (\d+)", flags)
            for handlers, parameter in wanted.items():
                if index and re.fullmatch(handlers, handler):
                    self.assertRegex(PROTOTYPES[name][int(index[1])], parameter, name)
                    checked += 1
        self.assertGreater(checked, 20)

    def test_each_row_whose_stream_matters_names_it(self):
        for name in HOOKED.keys() & PROTOTYPES.keys():
            flags, types = HOOKED[name][1], enumerate(PROTOTYPES[name], 1)
            streams = [str(i) for i, t in types if re.match(r"CUstream \w|const CUlaunchConfig", t)]
            if re.search("stream|shape|RUNS_KERNEL|STALLS|CAPTURE_ASYNC", flags):
                self.assertEqual(re.findall(r"stream = (\d+)", flags), streams, name)

    def test_whatever_takes_a_stream_and_is_asynchronous_takes_the_submit_lock(self):
        for name, (_, flags) in ROWS.items():
            if re.match(r"cu(Launch|Memcpy|Memset|GraphLaunch|\w+Async(_|$))", name):
                self.assertIn("SUBMITS", flags, name)

    def test_whatever_allocates_or_frees_names_its_kind(self):
        for name, (_, flags) in HOOKED.items():
            if re.search("ALLOCATES|FREES", flags):
                self.assertIn(".kind", flags, name)

    def test_the_library_exports_its_hooks_and_nothing_else(self):
        exported = {
            line.split()[-1] for line in output("nm", "-D", "--defined-only", LIBRARY).splitlines()
        }
        others = {"dlsym", "dlopen", "dlclose", "getenv", "__gmon_start__"}
        others |= {"_exit", "_Exit", "quick_exit"}
        exported = {name for name in exported if not re.match("gpushim_hook_|_ZN", name)}
        self.assertEqual(exported, HOOKED.keys() | others)

    def test_the_library_and_its_unwinder_need_only_glibc(self):
        for library in (LIBRARY, Path(LIBRARY).with_name("libgpushim-unwind.so")):
            for needed in re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", library)):
                self.assertRegex(needed, r"^(ld-linux|lib(c|dl|pthread|asan|ubsan|tsan)\.so)")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
