"""PyTorch programs that read their own report as they run: tensor_cases.py TOOL NAME."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

TOOL, NAME = sys.argv[1:]
MIB = 1 << 20
ALLOCATOR = {"expandable": "expandable_segments:True", "stream_ordered": "backend:cudaMallocAsync"}
os.environ["PYTORCH_CUDA_ALLOC_CONF"] = ALLOCATOR.get(NAME, "")
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

import torch  # noqa: E402


def report():
    command = TOOL, "report", "--format=json", os.environ["GPUSHIM_OUTPUT"]
    return json.loads(subprocess.check_output(command))


def tensors():
    return [site for site in report()["sites"] if site["pool"] == "PyTorch"]


def mark_of(site):
    """The comment on the line that the report names, if that is one of ours."""
    frame = site["frames"][site["headline"]]
    lines = Path(__file__).read_text().splitlines()
    return lines[frame["line"] - 1].partition("# ")[2] if frame["file"] == __file__ else None


def live(mark):
    return sum(site["live_bytes"] for site in tensors() if mark_of(site) == mark)


def agree():
    ours, theirs = sum(site["live_bytes"] for site in tensors()), torch.cuda.memory_allocated()
    assert ours == theirs > 0, f"{ours} bytes are live, and PyTorch says {theirs}"


def network():
    layers = torch.nn.Linear(1024, 2048, False), torch.nn.GELU(), torch.nn.Linear(2048, 1024, False)
    return torch.nn.Sequential(*layers).cuda()  # weights


def eager():
    model = network()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        loss = model(torch.ones(64, 1024, device="cuda")).sum()
        loss.backward()  # backward
        optimizer.step()  # step
    agree()
    assert (live("weights"), live("step")) == (16 * MIB, 32 * MIB)
    assert live("backward") >= 16 * MIB  # the gradients, and cuBLAS's workspace for that thread
    assert all(mark_of(site) is not None for site in tensors()), "a tensor has no line"
    allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
    assert sum(site["allocations"] for site in tensors()) == allocations


def expandable():
    eager()


def stream_ordered():
    """This allocator has no pool of its own, so its blocks are the driver's."""
    kept = torch.ones(MIB, device="cuda")  # kept
    sites = [site for site in report()["sites"] if site["frames"] and mark_of(site) == "kept"]
    assert kept.nbytes in [site["live_bytes"] for site in sites]


def threads():
    kept = []

    def work():
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(200):
                tensor = torch.ones(MIB // 8, device="cuda")  # thread
                tensor.record_stream(torch.cuda.default_stream())
            kept.append(tensor)

    workers = [threading.Thread(target=work) for _ in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, workers))
    agree()
    assert live("thread") == 2 * MIB


def hooks():
    """Python code that the autograd thread runs has its own line."""
    kept, leaf = [], torch.ones(MIB // 8, device="cuda", requires_grad=True)
    leaf.register_hook(lambda gradient: kept.append(gradient.clone()))  # hook
    (leaf * leaf).sum().backward()
    agree()
    assert live("hook") == MIB // 2


def profiler():
    with torch.profiler.profile(profile_memory=True) as profile:
        kept = torch.ones(MIB, device="cuda")
    assert max(event.device_memory_usage for event in profile.events()) == kept.nbytes
    torch.cuda.memory._record_memory_history()
    more = kept + 1
    assert torch.cuda.memory._snapshot()["device_traces"][0][-1]["size"] == more.nbytes
    agree()


def graphs():
    total, graph = torch.zeros(MIB, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        more = total + 1  # captured
        total.copy_(more)
    for _ in range(3):
        graph.replay()
    assert total[0].item() == 3
    agree()
    assert live("captured") == more.nbytes


def compiled():
    """The second mode frees and revives blocks of its graphs' pool behind the scenes."""
    leaf = torch.ones(MIB, device="cuda", requires_grad=True)
    for mode in "default", "reduce-overhead":
        double = torch.compile(lambda x: (x + x).relu(), mode=mode)
        for _ in range(4):
            leaf.grad = None
            result = double(leaf)
            result.sum().backward()
            assert result[0].item() == leaf.grad[0].item() == 2
        agree()
    assert all(mark_of(site) is not None for site in tensors()), "generated code is named"


def refused():
    kept = torch.ones(64 * MIB, device="cuda")  # kept
    try:
        torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        (account,) = [process["out_of_memory"] for process in report()["processes"]]
        sites = {site["id"]: site for site in tensors()}
        largest = account["holders"][0]
        assert account["requested_bytes"] == 1 << 40, account
        assert (mark_of(sites[largest["site"]]), largest["bytes"]) == ("kept", kept.nbytes)
    else:
        raise AssertionError("it was not refused")


globals()[NAME]()
