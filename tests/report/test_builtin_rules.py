"""Headlines and built-in rules, with stand-ins that have the libraries' names."""

import unittest

from captures import Capture
from programs import ProgramTest, headline

CUBLAS = """
static void hidden(int n) { probe(n); }
void cublasCreate_v2(int n) { hidden(n); }
void cublasSgemm_v2(int n) { hidden(n); }
"""

CUBLAS_USER = """
void cublasCreate_v2(int), cublasSgemm_v2(int);
void cublasHelperOfMine(void) { probe(4); }
int main() {
    cublasCreate_v2(1);
    cublasSgemm_v2(2);
    cublasHelperOfMine();
}
"""

TORCH = """
extern "C" void cublasCreate_v2(int);
namespace c10::cuda::CUDACachingAllocator::Native {
struct DeviceCachingAllocator { static void malloc(int n) { probe(n); } };
struct NativeCachingAllocator {
    static void allocate(int n) { n == 1 ? DeviceCachingAllocator::malloc(n) : void(probe(n)); }
};
}
namespace at::detail {
using namespace c10::cuda::CUDACachingAllocator::Native;
void empty_cuda(int n) { NativeCachingAllocator::allocate(n); }
}
namespace at::native {
void layer_norm(int n) { detail::empty_cuda(n); }
void gemm(int n) { cublasCreate_v2(n); }
}
"""

TORCH_USER = """
namespace at::native { void layer_norm(int), gemm(int); }
int main() { at::native::layer_norm(1); at::native::layer_norm(2); at::native::gemm(4); }
"""

RMM = """
namespace rmm::mr {
struct cuda_memory_resource { static void allocate(int n) { probe(n); } };
template <class Up> struct pool_memory_resource { pool_memory_resource() { Up::allocate(1); } };
template <class Up> struct binning_memory_resource { void allocate() { Up::allocate(8); } };
}
namespace rmm::_RMM_26_10::mr::detail {
using rmm::mr::cuda_memory_resource;
namespace arena { struct global_arena { global_arena() { cuda_memory_resource::allocate(2); } }; }
struct fixed_size_memory_resource_impl { void expand() { cuda_memory_resource::allocate(4); } };
}
int main() {
    rmm::mr::pool_memory_resource<rmm::mr::cuda_memory_resource> pool;
    rmm::_RMM_26_10::mr::detail::arena::global_arena arena;
    rmm::_RMM_26_10::mr::detail::fixed_size_memory_resource_impl().expand();
    rmm::mr::binning_memory_resource<rmm::mr::cuda_memory_resource>().allocate();
}
"""


class BuiltinRulesTest(ProgramTest):
    def outcome(self, capture):
        return {
            size: (site["owner"], site["leaked_bytes"], headline(site)["function"])
            for size, site in self.sites(capture).items()
        }

    def test_a_handle_leaks_and_a_librarys_state_does_not(self):
        self.build("lib.c", CUBLAS, "gcc -shared -fPIC -s", output="libcublas.so")
        self.build("lib.c", CUBLAS, "gcc -c", output="static.o")
        for link in "-lcublas", "static.o":
            self.build("app.c", CUBLAS_USER, link=link)
            capture = self.record()
            self.assertEqual(
                self.outcome(capture),
                {
                    1: (None, 1, "main"),
                    2: ("cuBLAS", 0, "main"),
                    4: (None, 4, "cublasHelperOfMine"),
                },
            )
            self.assertEqual(self.verdict(capture, "--no-builtin-rules"), "leaked 7 B in 3 blocks")
            rules = self.write("rules", "leak:^main$\n")
            self.assertEqual(
                self.verdict(capture, "--suppressions", rules),
                "no leaks (cuBLAS keeps 2 B until exit, which is normal; "
                "your suppressions hide 5 B in 2 blocks)",
            )
            text = self.text(capture)
            self.assertIn("2 B in 1 block  kept by cuBLAS: process-wide state\n", text)
            self.assertIn("1 B in 1 block  main at app.c:5\n      cublasCreate_v2  ", text)

    def test_a_librarys_objects_get_no_advice_and_no_growth(self):
        self.build("lib.c", CUBLAS, "gcc -shared -fPIC -s", output="libcublas.so")
        self.build("app.c", CUBLAS_USER, link="-lcublas")
        stacks, capture = dict(self.stacks()), Capture()
        capture.site(stacks[1], 18, 0, live=18, peak=18, kind="event")
        capture.site(stacks[2], 200, 0, live=200, peak=200, grows=True, kind="module")
        capture.timeline([(0, 0)] * 500)
        self.assertEqual(self.verdict(capture), "leaked 18 events")
        self.assertNotRegex(self.text(capture), "Growth|kept by|release with")
        self.assertRegex(self.text(capture, "--all"), "200 modules +kept by cuBLAS")
        self.assertIn("Growth", self.text(capture, "--no-builtin-rules"))

    def object_owners(self, capture, kind, program="./app"):
        for size, stack in self.stacks(program):
            capture.site(stack, size=size, live=1, kind=kind)
        return {size: site["owner"] for size, site in self.sites(capture).items()}

    def test_code_that_the_first_handle_loads_is_the_librarys(self):
        self.build("lib.c", CUBLAS, "gcc -shared -fPIC -s", output="libcublas.so")
        self.build("app.c", CUBLAS_USER, link="-lcublas")
        self.assertEqual(
            self.object_owners(Capture(), "module"), {1: "cuBLAS", 2: "cuBLAS", 4: None}
        )
        self.assertEqual(self.object_owners(Capture(), "stream"), {1: None, 2: "cuBLAS", 4: None})

    def test_objects_belong_to_whoever_called_cuda(self):
        (self.directory / "cupy_backends").mkdir()
        (self.directory / "cupy").mkdir()
        libraries = {
            "cupy_backends/runtime.cpython-312.so": "void binding(int n) { probe(n); }",
            "cupy/stream.cpython-312.so": "void binding(int); void wrapper(int n) { binding(n); }",
            "libtorch.so": "void pool(int n) { probe(n); } void op(void (*f)(int)) { f(8); }",
            "libuct_cuda.so": "void transport(int n) { probe(n); }",
        }
        for name, source in libraries.items():
            self.build("lib.c", source, "gcc -shared -fPIC", output=name)
        user = """void binding(int), wrapper(int), pool(int), op(void (*)(int)), transport(int);
            void extension(int n) { probe(n); }
            int main() { binding(1); wrapper(2); pool(4); op(extension); transport(16); }"""
        self.build("app.c", user, link=" ".join(str(self.directory / name) for name in libraries))
        self.assertEqual(
            self.object_owners(Capture(), "stream"),
            {1: None, 2: "CuPy", 4: "PyTorch", 8: None, 16: "MPI"},
        )

    def test_without_the_library_nothing_counts_as_its_own(self):
        self.build("lib.c", CUBLAS, "gcc -shared -fPIC -s", output="libcublas.so")
        self.build("app.c", CUBLAS_USER, link="-lcublas")
        capture = self.record()
        (self.directory / "libcublas.so").unlink()
        self.assertEqual(self.json(capture)["totals"]["leaked_bytes"], 7)

    def test_rmm(self):
        self.build("app.cpp", RMM, "g++ -std=c++17 -g")
        owners = {size: site["owner"] for size, site in self.sites(self.record()).items()}
        self.assertEqual(owners, {1: "RMM", 2: "RMM", 4: "RMM", 8: None})
        for _, stack in self.stacks("./app")[:3]:
            destroyed = Capture()
            destroyed.site(stack)
            self.assertRegex(self.verdict(destroyed), "^nothing leaked outside RMM's pool")
            (note,) = self.json(destroyed)["notes"]
            self.assertIn("cuda_memory_resource", note)
            self.assertNotIn("--no-framework-pools", note)

    def test_framework(self):
        self.build("lib.c", CUBLAS, "gcc -shared -fPIC -s", output="libcublas.so")
        self.build("torch.cpp", TORCH, "g++ -std=c++17 -shared -fPIC", "-lcublas", "libtorch.so")
        self.build("app.cpp", TORCH_USER, "g++ -std=c++17 -g", "-ltorch", "python3")
        capture = self.record("./python3")
        self.assertEqual(
            self.outcome(capture),
            {
                1: ("PyTorch", 0, "at::native::layer_norm(int)"),
                2: (None, 2, "at::native::layer_norm(int)"),
                4: ("PyTorch", 0, "at::native::gemm(int)"),
            },
        )
        self.assertEqual(
            self.json(capture)["notes"],
            [
                "PyTorch's own pool hides its arrays: their allocations and leaks cannot be seen"
                " without --no-framework-pools, which slows PyTorch by up to a third, breaks CUDA"
                " graphs and makes memory_allocated() read 0"
            ],
        )
        self.assertEqual(
            self.verdict(capture, "--suppressions", self.write("rules", "leak:layer_norm")),
            "nothing leaked outside PyTorch's pool; the arrays inside were not checked",
        )

        # As JAX does, a pool may give all back at exit. A pinned one holds no arrays.
        for kind, verdict in ("vmm", "nothing leaked outside"), ("pinned", "no leaks in"):
            emptied = Capture()
            emptied.site(self.stacks("./python3")[0][1], kind=kind)
            self.assertRegex(self.verdict(emptied), f"^{verdict}")

        (self.directory / "python3").rename(self.directory / "app")
        self.assertEqual(self.outcome(self.record())[2], (None, 2, "main"))
        text = self.text(self.record())
        for operation in "gemm", "layer_norm":  # both are called from one line
            self.assertIn(f"  main at app.cpp:3 via at::native::{operation}\n", text)


if __name__ == "__main__":
    unittest.main()
