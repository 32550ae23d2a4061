"""python_lines.py torch|cupy: the program that python_frames.py runs, and whose marks it reads."""

import sys

if sys.argv[1] == "torch":
    import torch

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(64, 1001)

        def forward(self, batch):
            return self.layer(batch).relu()  # forward
else:
    import cupy


def with_torch():
    torch.zeros(1_234_567, device="cuda")  # zeros
    with torch.cuda.nvtx.range("outer"):
        torch.cuda.nvtx.range_push("inner")
        torch.empty(2_345_678, device="cuda")  # inner
        torch.cuda.nvtx.range_pop()
        torch.empty(3_456_789, device="cuda")  # outer

    model = Model().cuda()
    batch = torch.randn(32, 64, device="cuda")
    for _ in range(20):
        with torch.cuda.nvtx.range("forward"):
            loss = model(batch).square().mean()
        model.zero_grad()
        loss.backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.sub_(0.01 * parameter.grad)
    print(loss.item())


def square(x):
    return x * x  # product


def with_cupy():
    x = cupy.empty(1_234_567, dtype=cupy.float32)  # empty
    for _ in range(20):
        square(x)
        y = cupy.ones(2_345_678, dtype=cupy.float32)  # ones
    print(y.get().sum())


if sys.argv[1] == "torch":
    with_torch()
else:
    with_cupy()
