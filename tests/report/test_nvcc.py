"""Headlines skip the real CUDA runtime and Thrust.

The runtime cannot run without a real driver, but it gets as far as asking a stand-in for its entry
points, from inside the program's first CUDA call. So each run yields one real stack.
"""

import shutil
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from captures import Capture
from programs import ProgramTest, headline, marked_line

DRIVER = """
void exit(int);
int cuGetProcAddress_v2(void) { probe(0); exit(0); }
int cuGetProcAddress(void) { probe(0); exit(0); }
int cuDriverGetVersion(void) { probe(0); exit(0); }
"""

SOURCE = """
#include <thrust/device_malloc_allocator.h>
template <class T> struct Buffer {
    T *data;
    Buffer(int n) { cudaMalloc(&data, n); } // template
};
int main(int argc, char **argv) {
    void *pointer;
    auto pin = [&] { cudaMallocHost(&pointer, argc); }; // lambda
    if (argc == 1)
        cudaMalloc(&pointer, 1); // plain
    if (argc == 2)
        Buffer<float> buffer(argc);
    if (argc == 3)
        pin();
    if (argc == 4)
        thrust::device_malloc_allocator<int>().allocate(argc); // thrust
    return argv == nullptr;
}
"""

STRIPPED = """
#include <cstdio>
int main(int argc, char **argv) {
    cudaStream_t stream;
    if (argc == 1 ? cudaFree(argv) : argc == 2 ? cudaMemcpy(argv, argv, 1, cudaMemcpyDefault)
                                               : cudaStreamCreate(&stream))
        puts("cudaFree");
}
"""

LAUNCHES = """
__global__ void add(int *) {}
namespace maths { template <int N> __global__ void step(int *) {} }
__attribute__((noinline)) int add_all() {
    add<<<1, 1>>>(nullptr); // plain
    return 0;
}
int main() {
    add_all();
    maths::step<3><<<1, 1>>>(nullptr); // template
}
"""

# As much of a runtime as nvcc's code for a launch calls.
LAUNCHER = """
static int launches;
extern "C" {
int __cudaLaunchKernel() { probe(++launches); return 0; }
int cudaLaunchKernel() { probe(++launches); return 0; }
#define NOTHING(name) long name() { return 0; }
NOTHING(__cudaPushCallConfiguration) NOTHING(__cudaPopCallConfiguration) NOTHING(__cudaGetKernel)
NOTHING(__cudaRegisterFatBinary) NOTHING(__cudaRegisterFatBinaryEnd) NOTHING(__cudaInitModule)
NOTHING(__cudaUnregisterFatBinary) NOTHING(__cudaRegisterFunction)
}
"""

MARKS = "plain", "template", "lambda", "thrust"


class NvccTest(ProgramTest):
    def record_each(self):
        capture = Capture()
        for i in range(len(MARKS)):
            capture.site(self.stacks("./app" + " x" * i)[0][1][1:], size=i + 1, live=1)
        return capture

    def test_headlines(self):
        self.build("driver.c", DRIVER, "gcc -shared -fPIC", output="libcuda.so.1")
        self.write("app.cu", SOURCE)
        levels = "-O0", "-O2"
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.shell, [f"nvcc -g {o} -c app.cu -o app{o}.o" for o in levels]))
        for optimisation in levels:
            for link in "-cudart static", "-Xlinker --discard-all", "-cudart shared":
                with self.subTest(f"{optimisation} {link}"):
                    rpath = f"-Xlinker -rpath={self.runtime()}"
                    self.shell(f"nvcc app{optimisation}.o -o app {link} {rpath}")
                    capture = self.record_each()
                    frames = [headline(s) for _, s in sorted(self.sites(capture).items())]
                    self.assertEqual(
                        [(frame["file"], frame["line"]) for frame in frames],
                        [(f"{self.directory}/app.cu", marked_line(SOURCE, m)) for m in MARKS],
                    )
                    text = self.text(capture)
                    self.assertIn("  Buffer::Buffer at app.cu:5\n      cudaMalloc  ", text)
                    self.assertIn("      thrust::device_malloc_allocator::allocate  ", text)
                    self.assertNotIn("libcudart_static", text)

    def test_a_launch_is_named_by_its_line_and_not_by_its_kernel(self):
        self.write("app.cu", LAUNCHES)
        self.build("stub.cpp", LAUNCHER, "g++ -c", output="stub.o")
        for level in "-O0", "-O2":
            self.shell(f"nvcc -g {level} -cudart none app.cu stub.o -o app -L. -lprobe")
            lines = [
                headline(site)["line"] for _, site in sorted(self.sites(self.record()).items())
            ]
            self.assertEqual(lines, [marked_line(LAUNCHES, mark) for mark in ("plain", "template")])

    def test_a_stripped_runtime_has_names_and_the_program_gets_none_of_them(self):
        self.build("driver.c", DRIVER, "gcc -shared -fPIC", output="libcuda.so.1")
        self.write("app.cu", STRIPPED)
        self.shell("nvcc -O2 app.cu -o app -Xlinker --strip-all")
        for i, name in enumerate(("cudaFree", "cudaMemcpy", "cudaStreamCreate")):
            capture = Capture()
            capture.site(self.stacks("./app" + " x" * i)[0][1][1:], size=1, live=1)
            (site,) = self.json(capture)["sites"]
            own = [f["function"] for f in site["frames"] if f["module"].endswith("/app")]
            self.assertEqual([function for function in own if function], [name])
            self.assertEqual(site["frames"][site["headline"] - 1]["function"], name)

    @staticmethod
    def runtime():
        return Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"


if __name__ == "__main__":
    if not shutil.which("nvcc"):
        sys.exit(77)
    unittest.main()
