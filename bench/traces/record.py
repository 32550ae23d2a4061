#!/usr/bin/env python3
"""Writes the model-*.trace files: record.py DIRECTORY [SEED]. Needs PyTorch, but no GPU.

Each loop runs on PyTorch's meta device, and every tensor storage counts as one allocation, as with
PYTORCH_NO_CUDA_MEMORY_CACHING=1. Kernels' own workspaces are not seen.
"""

import itertools
import random
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.live: set[int] = set()
        self.count = 0

    def freed(self, key: int, number: int) -> None:
        self.live.remove(key)
        self.lines.append(f"f {number}")

    def __torch_dispatch__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = call(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            storage = tensor.untyped_storage() if isinstance(tensor, torch.Tensor) else None
            if storage is not None and storage.nbytes() and id(storage) not in self.live:
                self.live.add(id(storage))
                self.lines.append(f"a {storage.nbytes()}")
                weakref.finalize(storage, self.freed, id(storage), self.count)
                self.count += 1
        return result


def train(model: Any, loss: Callable[[], Any], steps: int) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


def convolutions() -> Any:
    widths = [3, 64, 64, 128, 128, 256, 256, 512, 512]
    layers = []
    for i, (ins, outs) in enumerate(itertools.pairwise(widths)):
        layers += [nn.Conv2d(ins, outs, 3, 2 - i % 2, 1), nn.BatchNorm2d(outs), nn.ReLU()]
    return nn.Sequential(*layers)


def images_train() -> None:
    """Multi-scale training: each batch has its own height and width."""
    model = convolutions()

    def loss() -> Any:
        height, width = (32 * random.randint(10, 26) for _ in range(2))
        return model(torch.empty(16, 3, height, width)).mean()

    train(model, loss, 100)


def images_serve() -> None:
    """A server with dynamic batching."""
    model = convolutions().eval()
    with torch.no_grad():
        for _ in range(200):
            model(torch.empty(random.randint(1, 48), 3, 224, 224)).mean((2, 3)).softmax(1)


def decode() -> None:
    """Text generation: a prompt, then a key-value cache that is copied for each new token."""
    layers = [(nn.Linear(2048, 6144), nn.Linear(2048, 2048)) for _ in range(8)]
    with torch.no_grad():
        for _ in range(5):
            batch, length = random.randint(1, 8), random.randint(20, 900)
            caches = [torch.empty(2, batch, 0, 2048) for _ in layers]
            for _ in range(random.randint(20, 60)):
                x = torch.empty(batch, length, 2048)
                for i, (project, mix) in enumerate(layers):
                    query, *pair = project(x).chunk(3, -1)
                    caches[i] = torch.cat([caches[i], torch.stack(pair)], 2)
                    x = x + mix((query @ caches[i][0].mT).softmax(-1) @ caches[i][1])
                length = 1


def graphs_train() -> None:
    """Message passing on sampled subgraphs, whose sizes never repeat."""
    model = nn.ModuleList(nn.Linear(256, 256) for _ in range(4))

    def loss() -> Any:
        nodes = int(random.lognormvariate(10, 0.5))
        source, target = torch.empty(2, int(nodes * random.uniform(4, 12)), dtype=torch.long)
        x = torch.empty(nodes, 256)
        for layer in model:
            x = torch.zeros_like(x).index_add(0, target, layer(x).index_select(0, source)).relu()
        return x.square().mean()

    train(model, loss, 150)


def experts_train() -> None:
    """A mixture of experts: the router gives each a different number of tokens."""
    model = nn.ModuleList(
        nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)) for _ in range(8)
    )

    def loss() -> Any:
        shares = [1 + int(random.gammavariate(3, 400)) for _ in model]
        parts = torch.empty(sum(shares), 1024).split(shares)
        return torch.cat(
            [expert(part.clone()) for expert, part in zip(model, parts, strict=True)]
        ).mean()

    train(model, loss, 100)


def main(directory: str, seed: str = "0") -> None:
    torch.set_default_device("meta")
    for loop in (images_train, images_serve, decode, graphs_train, experts_train):
        random.seed(int(seed))
        with Recorder() as recorder:
            loop()
        name = loop.__name__.replace("_", "-")
        Path(directory, f"model-{name}.trace").write_text("\n".join(recorder.lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
