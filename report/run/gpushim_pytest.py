"""Tells the library which of pytest's tests is running. Any Python from 3.7 on may load it.

Every hook is a wrapper, which is suspended while a test runs and so is in none of its stacks.
"""

from __future__ import annotations

import bisect
import contextlib
import ctypes
import gc
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pluggy
from gpushim_holders import find_holders

PER_TEST = "_GPUSHIM_PER_TEST" in os.environ
MOST_ARRAYS = 1024  # of one test, whose holders are looked for

library = ctypes.PyDLL(None)
library.gpushim_hook_test_share.restype = library.gpushim_hook_test_held.restype = ctypes.c_bool
outermost: Callable[[Any], Any] = pluggy.HookimplMarker("pytest")(hookwrapper=True, tryfirst=True)


class State:
    running = False  # a test may run a pytest of its own, whose tests are part of it
    setups = 0  # of wider fixtures, under way
    torn_down = False  # a wider fixture, whose value may not have been dropped yet


def encode(text: str) -> bytes:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace")


def update_sharing() -> bool:
    return bool(library.gpushim_hook_test_share(bool(State.setups or State.torn_down)))


def begin_teardown() -> None:
    State.torn_down = True
    update_sharing()


def end_teardown() -> None:
    if State.torn_down and update_sharing() and PER_TEST:
        gc.collect()
    State.torn_down = False
    update_sharing()


def holds_anything() -> bool:
    return bool(library.gpushim_hook_test_held(None, ctypes.c_size_t(0)))


def name_holders(item: Any) -> None:
    words = (ctypes.c_uint64 * (2 * MOST_ARRAYS))()
    library.gpushim_hook_test_held(words, ctypes.c_size_t(MOST_ARRAYS))
    sizes = {start: size for start, size in zip(words[::2], words[1::2]) if start}  # noqa: B905
    starts = sorted(sizes)

    def block_at(address: int) -> int | None:
        start = starts[bisect.bisect(starts, address) - 1]
        return start if start <= address < start + sizes[start] else None

    instance = getattr(vars(item).get("_obj"), "__self__", None)
    for start, holder in find_holders(block_at, len(starts), instance).items():
        library.gpushim_hook_test_holder(ctypes.c_uint64(start), encode(holder))


def drop_garbage(item: Any) -> None:
    # pytest keeps a failure for a debugger until the next test, and its frames with it.
    for name in "last_type", "last_value", "last_traceback", "last_exc":
        vars(sys).pop(name, None)
    gc.collect()
    if holds_anything():
        name_holders(item)


@outermost
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    if State.running:
        yield
        return
    State.running = True
    library.gpushim_hook_test_begin(encode(item.nodeid))
    yield
    if PER_TEST and holds_anything():
        with contextlib.suppress(Exception):
            drop_garbage(item)
    end_teardown()
    library.gpushim_hook_test_end()
    State.running = False


@outermost
def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    end_teardown()  # of this fixture with its last parameter
    if fixturedef.scope == "function":
        yield
        return
    State.setups += 1
    update_sharing()
    yield
    State.setups -= 1
    update_sharing()
    fixturedef.addfinalizer(begin_teardown)  # the last added runs first


@outermost
def pytest_runtest_call() -> Iterator[None]:
    end_teardown()
    yield


@outermost
def pytest_sessionfinish() -> Iterator[None]:
    """After -x or an interrupt, the wider fixtures are torn down here."""
    yield
    end_teardown()
