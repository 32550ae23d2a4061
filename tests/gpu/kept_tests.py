"""For `gpushim check --per-test -- python -m pytest tests/gpu/kept_tests.py`, with PyTorch.

The four tests named test_keeps_* keep 3, 5, 7 and 11 MiB. With `-k "not keeps"` the check passes.
"""

import functools

import pytest
import torch

REGISTRY = []


class K:
    items = []  # noqa: RUF012


def ones(mib):
    return torch.ones(mib << 18, device="cuda")


@functools.lru_cache
def table(mib):
    return ones(mib)


@pytest.fixture(scope="session")
def weights():
    return ones(2)


@pytest.fixture(scope="module")
def model():
    return torch.nn.Linear(512, 512).cuda()


@pytest.fixture
def batch():
    return torch.ones(64, 512, device="cuda")


def test_first_use_of_cublas(batch):
    assert (batch @ batch.T)[0, 0] == 512


def test_gradients_stay_in_a_fixture(model, batch):
    model(batch).sum().backward()
    assert model.weight.grad[0, 0] == 64


def test_late_request(request):
    assert request.getfixturevalue("weights")[0] == 1


def test_cycle():
    cycle = [ones(64)]
    cycle.append(cycle)


@pytest.mark.xfail(strict=True)
def test_failure():
    local = ones(1)
    assert local[0] == 0


def test_keeps_in_a_global():
    REGISTRY.append(ones(3))


def test_keeps_in_a_class():
    K.items.append(ones(5))


def test_keeps_in_a_cache():
    table(7)


def test_keeps_in_a_hook():
    t = ones(11)
    torch.nn.modules.module.register_module_forward_hook(lambda *_, t=t: None)
