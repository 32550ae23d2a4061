"""script.py torch|cupy [leak]: written as users write theirs, with everything in globals."""

import ctypes
import sys

LEAKED_FLOATS = 1_234_567

if sys.argv[1] == "torch":
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv1d(8, 8, 3), nn.Dropout(), nn.Linear(62, 64)).cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    # A hook refers to this module's globals from C++, so Python never destroys them.
    model[0].weight.register_hook(lambda gradient: gradient.clamp(-1, 1))
    batch = torch.randn(32, 8, 64, device="cuda")
    for _ in range(3):
        loss = (model(batch) - batch).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(loss.item())
    array = torch.zeros(LEAKED_FLOATS, device="cuda")
else:
    import cupy

    x = cupy.random.rand(256, 256, dtype=cupy.float32)
    print(float(cupy.fft.fft(x @ x).real.sum()))
    array = cupy.zeros(LEAKED_FLOATS, dtype=cupy.float32)

if sys.argv[2:] == ["leak"]:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(array))  # as a faulty extension would
