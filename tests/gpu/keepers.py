"""Correct programs in which a framework keeps driver objects: keepers.py NAME."""

import os
import sys
import tempfile


def torch_eager():
    import torch

    images = torch.randn(8, 3, 32, 32).pin_memory().cuda(non_blocking=True)
    model = torch.nn.Conv2d(3, 8, 3).cuda()
    model(images).sum().backward()
    torch.nn.LSTM(32, 32, 2, dropout=0.1).cuda()(images[0])
    square = torch.randn(64, 64, device="cuda")
    torch.fft.fft2(square), torch.linalg.svd(square), torch.sparse.mm(square.to_sparse(), square)
    torch.special.zeta(square, 2)  # compiled at run time
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph = torch.cuda.CUDAGraph()
    start.record()
    with torch.cuda.graph(graph):
        square.add_(1)
    graph.replay()
    end.record(torch.cuda.Stream(priority=-1))
    with torch.profiler.profile():
        square.sum().item()
    globals().update(locals())  # alive until Python ends, as in a script


def torch_expandable():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    print(torch.ones(1 << 22, device="cuda").sum().item())


def torch_compile():
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    import torch

    double = torch.compile(lambda x: (x + x).relu(), mode="reduce-overhead")
    for _ in range(4):
        print(double(torch.ones(64, device="cuda")).sum().item())


def triton():
    import torch
    import triton

    globals()["language"] = triton.language

    @triton.jit
    def store_one(pointer):
        language.store(pointer, 1.0)  # noqa: F821

    store_one[(1,)](torch.zeros(1, device="cuda"))
    globals().update(kept=store_one)


def torch_nccl():
    import torch
    from torch import distributed

    with tempfile.TemporaryDirectory() as store:
        distributed.init_process_group("nccl", f"file://{store}/file", rank=0, world_size=1)
        distributed.all_reduce(torch.ones(64, device="cuda"))
        torch.cuda.synchronize()
        distributed.destroy_process_group()


def cupy():
    import cupy

    square = cupy.random.rand(64, 64)
    with cupy.cuda.Stream() as stream:
        cupy.fft.fft2(square), cupy.linalg.inv(square @ square), cupy.sort(square)
        event = stream.record()
    kernel = cupy.RawKernel('extern "C" __global__ void idle() {}', "idle")
    kernel((1,), (1,), ())
    print(cupy.asarray([1, 2]).sum())
    globals().update(locals())


def jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    from jax import numpy

    square = numpy.eye(64)
    step = jax.jit(lambda x: numpy.fft.fft2(numpy.linalg.inv(x @ x + 1)).real.sum())
    print([float(step(square)) for _ in range(3)])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
