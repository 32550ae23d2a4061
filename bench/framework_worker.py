"""The PyTorch and CuPy workloads, served as worker.cuh describes: framework_worker.py FRAMEWORK.

A time may be followed by a result, which has to be the same in every mode.

Nothing here makes pinned memory unless the workload calls for it, since the library would then
free differently for the rest of the run. So values come back by .cpu() and not by .item().
"""

import os
import sys
import time
from collections.abc import Callable

Workloads = dict[str, Callable[[], str]]


def torch_workloads() -> Workloads:
    import torch

    wants_async = "cudaMallocAsync" in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
    assert (torch.cuda.get_allocator_backend() == "cudaMallocAsync") == wants_async
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(512, 8).cuda()
    initial = {name: value.clone() for name, value in layer.state_dict().items()}
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    host_batch = torch.randn(16, 128, 512)

    def train(steps: int, upload: bool, events: bool = False) -> str:
        layer.load_state_dict(initial)
        torch.manual_seed(0)
        batch = host_batch.cuda()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for step in range(steps):
            if upload and step % 10 == 0:
                batch = host_batch.cuda()
            marks = [torch.cuda.Event(enable_timing=True) for _ in range(2 * events)]
            for mark in marks:
                mark.record()
            optimizer.zero_grad()
            loss = layer(batch).square().mean()
            loss.backward()
            optimizer.step()
            if upload and step % 10 == 9:
                loss.item()
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start

        # The last norm makes the first loss 1, and each step takes about 0.08% off it.
        last = float(loss.detach().cpu())
        assert 0 < last < 1 - 0.0004 * (steps - 1), f"the loss is {last}"
        return f"{seconds} {last}"

    train(3, upload=False)
    return {
        "layer": lambda: train(100, upload=False),
        "events": lambda: train(100, upload=False, events=True),
        "short": lambda: train(5, upload=False),  # compute-sanitizer is too slow for more
        "upload": lambda: train(100, upload=True),
    }


def training_workloads(package: str, history: bool) -> Workloads:
    """Steps so small that the host is their limit, which is where a cost per tensor shows."""
    import torch

    torch.manual_seed(0)
    if package == "torchvision":
        from torchvision.models import resnet18

        model = resnet18().cuda()
        images, labels = torch.randn(16, 3, 224, 224).cuda(), torch.randint(1000, (16,)).cuda()

        def loss() -> torch.Tensor:
            return torch.nn.functional.cross_entropy(model(images), labels)
    else:
        from transformers import GPT2Config, GPT2LMHeadModel

        model = GPT2LMHeadModel(GPT2Config(n_layer=4, vocab_size=8192)).cuda()
        tokens = torch.randint(8192, (4, 256)).cuda()

        def loss() -> torch.Tensor:
            return model(tokens, labels=tokens).loss

    optimizer = torch.optim.AdamW(model.parameters())
    if history:
        torch.cuda.memory._record_memory_history(max_entries=100_000)

    def train(steps: int) -> str:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            loss().backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        return str((time.perf_counter() - start) / steps)

    train(3)
    return {"step": lambda: train(10)}


def moving_workloads() -> Workloads:
    """A model of 1.1 GiB visits the GPU to classify 30 batches of 37 MiB, with the pool on."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    hidden = [layer for _ in range(18) for layer in (nn.Linear(4096, 4096), nn.ReLU())]
    model = nn.Sequential(nn.Conv2d(3, 16, 14, 14), nn.Flatten(), *hidden, nn.Linear(4096, 10))
    batches = [torch.rand(64, 3, 224, 224) for _ in range(10)]

    torch.set_grad_enabled(False)

    def move() -> str:
        start = time.perf_counter()
        model.cuda()
        scores = [model(batch.cuda()).cpu() for batch in 3 * batches]
        model.cpu()
        return f"{time.perf_counter() - start} {float(torch.cat(scores).abs().sum())}"

    return {"move": move}


def cupy_workloads(allocator: str) -> Workloads:
    import cupy

    runtime = cupy.cuda.runtime
    if allocator == "off":
        cupy.cuda.set_allocator(None)
    elif allocator == "async":
        pool = runtime.deviceGetDefaultMemPool(0)
        runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, 1 << 40)
        cupy.cuda.set_allocator(cupy.cuda.malloc_async)
    x = cupy.full((1024, 1024), 2, dtype=cupy.float32)

    def expression(steps: int) -> str:
        runtime.deviceSynchronize()
        start = time.perf_counter()
        for _ in range(steps):
            sums = (x * x + x).sum(axis=0)
        runtime.deviceSynchronize()
        seconds = time.perf_counter() - start
        assert (sums.get() == 6 * 1024).all(), "the sums are wrong"
        return str(seconds)

    expression(1)  # compiles the kernels
    return {"expression": lambda: expression(300)}


def main(framework: str, variant: str = "own") -> None:
    if framework == "torch":
        workloads = moving_workloads() if variant == "move" else torch_workloads()
    elif framework == "cupy":
        workloads = cupy_workloads(variant)
    else:
        workloads = training_workloads(framework, history=variant == "history")
    print("ready", flush=True)
    for line in sys.stdin:
        print(workloads[line.strip()](), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
