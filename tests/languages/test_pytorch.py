"""Tensors inside PyTorch's pool, with stand-ins that call each other as its libraries do."""

import sys

from harness import ProcessTest
from interpreters import CALLERS, headline, main

C10 = """
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>
namespace at { struct Tensor {}; }
namespace c10 {
struct Device { int8_t type, index; };
void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device);
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device);
}
namespace torch::autograd {
struct Edge {};
struct Engine {
    std::vector<at::Tensor> execute(const std::vector<Edge> &, const std::vector<at::Tensor> &,
                                    bool, bool, bool, const std::vector<Edge> &);
};
}
extern "C" void tensor(void *address, int64_t size, int8_t type);
"""
INNER = """
#include <pthread.h>
#include <thread>
extern "C" { int64_t profiled, refused; }
void c10::reportMemoryUsageToProfiler(void *, int64_t size, size_t a, size_t b, Device) {
    profiled += a == 1 && b == 2 ? size : 0;
}
void c10::reportOutOfMemoryToProfiler(int64_t size, size_t, size_t, Device) { refused += size; }
std::vector<at::Tensor> torch::autograd::Engine::execute(
    const std::vector<Edge> &roots, const std::vector<at::Tensor> &, bool fail, bool, bool,
    const std::vector<Edge> &outputs) {
    if (fail)
        throw std::runtime_error("failed");
    std::thread([&] {
        pthread_setname_np(pthread_self(), "pt_autograd_0");
        tensor((void *)(roots.size() << 20), roots.size(), 1);
    }).join();
    return std::vector<at::Tensor>(outputs.size());
}
"""
OUTER = """
extern "C" void tensor(void *address, int64_t size, int8_t type) {
    c10::reportMemoryUsageToProfiler(address, size, 1, 2, {type, 0});
}
extern "C" void refuse(int64_t size) { c10::reportOutOfMemoryToProfiler(size, 0, 0, {1, 0}); }
extern "C" int backward(size_t size, bool fail) try {
    using namespace torch::autograd;
    return Engine().execute(std::vector<Edge>(size), {}, fail, 0, 0, std::vector<Edge>(7)).size();
} catch (const std::runtime_error &) { return -1; }
"""
PROGRAM = """\
import ctypes, sys
ctypes.CDLL(sys.argv[1]).start()
torch = ctypes.CDLL("./libouter.so")
torch.tensor.argtypes = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int8
torch.tensor(0x1000, 100, 1)
torch.tensor(0x2000, 200, 1)
torch.tensor(0x2000, -200, 1)
torch.tensor(0x3000, 300, 0)
assert torch.backward(400, False) == 7
assert torch.backward(500, False) == 7
assert torch.backward(600, True) == -1
torch.refuse(700)
assert [ctypes.c_int64.in_dll(torch, name).value for name in ("profiled", "refused")] == [1300, 700]
"""
COPIES = """
from ctypes import *
copies = CDLL("./liba.so"), CDLL("./libb.so")
for size, copy in enumerate(copies, 1):
    copy.refuse(c_int64(size))
print(*(c_int64.in_dll(copy, "refused").value for copy in copies))
"""


class Tensors(ProcessTest):
    def run_program(self, **variables):
        for name, text in ("inner", INNER), ("outer", OUTER):
            (self.directory / f"{name}.cpp").write_text(C10 + text)
            needs = ["./libinner.so"] if name == "outer" else []
            self.bare("g++", "-shared", "-fPIC", f"{name}.cpp", *needs, "-o", f"lib{name}.so")
        (self.directory / "train.py").write_text(PROGRAM)
        return self.record(sys.executable, "-S", "train.py", CALLERS, env=variables)

    def test_each_tensor_has_its_line_and_pytorch_still_hears_of_it(self):
        report = self.run_program()
        found = {
            headline(site)[2]: (site["kind"], site["pool"], site["bytes"], site["live_bytes"])
            for site in report["sites"]
        }
        sizes = {5: (100, 100), 6: (200, 0), 9: (400, 400), 10: (500, 500)}
        self.assertEqual(found, {line: ("pooled", "PyTorch", *sizes[line]) for line in sizes})
        self.assert_totals(report, allocations=0, leaked_blocks=0)
        account = report["processes"][0]["out_of_memory"]
        self.assertEqual((account["requested_bytes"], headline(account)[2]), (700, 12))

    def test_each_copy_of_pytorch_gets_its_own_calls(self):
        for name in "ab":
            (self.directory / f"{name}.cpp").write_text(C10 + INNER + OUTER)
            self.bare("g++", "-shared", "-fPIC", f"{name}.cpp", "-o", f"lib{name}.so")
        self.assertEqual(self.same_as_bare(sys.executable, "-c", COPIES).stdout, "1 2\n")

    def test_without_stacks_nothing_is_recorded(self):
        self.assertEqual(self.run_program(GPUSHIM_STACK_DEPTH="0")["sites"], [])


if __name__ == "__main__":
    main()
