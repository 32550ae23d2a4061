"""Small deterministic programs on PyTorch, CuPy and JAX: frameworks.py NAME."""

import sys


def torch_trainer():
    """Returns a function that takes one training step and gives the loss."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.LayerNorm(1024), nn.Linear(1024, 256))
    model.cuda()
    batch = torch.randn(512, 256).cuda()

    def step():
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= 0.1 * parameter.grad
        model.zero_grad()
        return loss.detach()

    return step


def torch_train():
    step = torch_trainer()
    losses = [step() for _ in range(20)]
    print([loss.item() for loss in losses])
    assert losses[-1] < losses[0]


def torch_train_long():
    """Long enough for freed blocks to be cleared in batches. It keeps no tensor, as each would be a
    miss, and misses hold batches off."""
    step = torch_trainer()
    print([float(step().cpu()) for _ in range(600)])


def torch_profile():
    from torch import autograd, profiler

    step = torch_trainer()
    step()
    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
        print([step().item() for _ in range(5)])
    on_device = [e.name for e in profile.events() if e.device_type == autograd.DeviceType.CUDA]
    # PyTorch's own: the shim's clearing of freed blocks is work on the device too.
    kernels = [name for name in on_device if "at::native" in name]
    print(len(kernels), "kernels profiled")
    assert kernels


def torch_graph():
    import torch

    state = torch.ones(1024, 1024, device="cuda")
    doubler = torch.full((1024, 1024), 2 / 1024, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        (doubler @ state).relu()  # cuBLAS cannot set itself up inside a capture
    torch.cuda.current_stream().wait_stream(side)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        state.copy_((doubler @ state).relu())
    for _ in range(10):
        graph.replay()
        torch.zeros(1 << 20, device="cuda")
        torch.cuda.empty_cache()
    print(state.min().item(), state.max().item())
    assert (state == 1024).all()


def add_one(pipe):
    import torch

    tensor = pipe.recv()
    tensor += 1
    torch.cuda.synchronize()
    del tensor
    pipe.send("done")


def torch_share():
    import torch

    context = torch.multiprocessing.get_context("spawn")
    pipe, childs_end = context.Pipe()
    child = context.Process(target=add_one, args=(childs_end,), daemon=True)
    child.start()
    childs_end.close()

    torch.ones(1 << 22, device="cuda")
    torch.cuda.empty_cache()  # so that the shared block is one that the pool has seen before
    tensor = torch.full((1 << 22,), 41.0, device="cuda")
    pipe.send(tensor)
    pipe.recv()
    child.join()
    print(tensor.min().item(), tensor.max().item())
    assert child.exitcode == 0 and (tensor == 42).all()


def cupy_without_pool():
    import cupy

    cupy.cuda.set_allocator(None)
    x = cupy.ones((1024, 1024), dtype=cupy.float32)
    for _ in range(50):
        x = x + (x * x + x).sum(axis=0).clip(0, 1)
    print(float(x.min()), float(x.max()))
    assert (x == 51).all()


def jax_loop():
    import jax
    import jax.numpy as jnp

    assert jax.default_backend() == "gpu"
    doubler = jnp.full((512, 512), 2 / 512)
    step = jax.jit(lambda a, x: jnp.maximum(a @ x, 0))
    state = jnp.ones((512, 512))
    for _ in range(10):
        state = step(doubler, state).block_until_ready()
    values = jax.device_get(state)
    print(values.min(), values.max())
    assert (values == 1024).all()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
