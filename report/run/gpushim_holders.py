"""Finds what refers to an array: the shortest path from a module. For any Python from 3.7 on.

It follows the collector's own references, so the only code of the program that it runs is an
array's way to give its address.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import os
import sys
import time
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

SECONDS_IN_ALL, SHARE_OF_A_SEARCH = 30.0, 0.1
LEAVES = {id(kind) for kind in (str, bytes, int, float, bool, type(None), types.CodeType)}
time_left = SECONDS_IN_ALL
clock = time.monotonic  # a test may replace it


def tensor_addresses(tensor: Any) -> Iterator[tuple[int, str]]:
    yield tensor.untyped_storage().data_ptr(), ""
    if tensor.is_leaf and tensor.grad is not None:
        yield tensor.grad.untyped_storage().data_ptr(), ".grad"


def array_addresses(array: Any) -> Iterator[tuple[int, str]]:
    yield array.__cuda_array_interface__["data"][0], ""


READERS = {"untyped_storage": tensor_addresses, "__cuda_array_interface__": array_addresses}


def reader_for(kind: type) -> Any:
    bases = type.__dict__["__mro__"].__get__(kind)
    return next((READERS[name] for name in READERS for base in bases if name in vars(base)), None)


def attributes(thing: Any) -> dict[str, Any]:
    if issubclass(type(thing), type):
        return dict(vars(thing))
    found = {}
    with contextlib.suppress(Exception):
        found.update(object.__getattribute__(thing, "__dict__"))
    for base in type(thing).__mro__:
        for name, slot in vars(base).items():
            if type(slot) is types.MemberDescriptorType and name != "__dict__":
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(thing)
    return found


def captured(function: Any) -> dict[str, Any]:
    """The default arguments and the closure's cells."""
    code, values = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(values) : code.co_argcount]
    defaults = {**dict(zip(names, values)), **(function.__kwdefaults__ or {})}  # noqa: B905
    cells = zip(code.co_freevars, function.__closure__ or ())  # noqa: B905
    return {
        **{f"the default argument {name}": value for name, value in defaults.items()},
        **{f"the closure variable {name}": cell for name, cell in cells},
    }


def key_of(pairs: Any, value: object) -> Any:
    return next(([key] for key, other in pairs if other is value), None)


def subscript(container: Any, item: object) -> str:
    for kind in dict, list, tuple, collections.deque:
        if issubclass(type(container), kind):
            pairs = dict.items(container) if kind is dict else enumerate(kind.__iter__(container))
            key = key_of(pairs, item)
            return f"[{key[0]!r:.60}]" if key and id(type(key[0])) in LEAVES else "[...]"
    return f".<{type(item).__name__}>"


def describe(text: str, path: list[Any], ending: str) -> str:
    """`text` names the first of `path`. A dict or tuple that only stores attributes has no step."""
    while len(path) > 1:
        thing = path[0]
        if type(thing).__name__ == "_lru_cache_wrapper":
            return f"the lru_cache of {thing.__module__}.{thing.__qualname__}"
        if type(thing) is types.FunctionType:
            for step in path[1:3]:
                key = key_of(captured(thing).items(), step)
                if key:
                    return f"{key[0]} of {thing.__qualname__}, in {text}"
        named = attributes(thing).items()
        stored = type(path[1]) is dict and len(path) > 2
        steps = 1 if key_of(named, path[1]) or not stored or not key_of(named, path[2]) else 2
        key = key_of(named, path[steps])
        text += f".{key[0]}" if key else subscript(thing, path[1])
        path = path[steps:]
    return text + ending


def is_installed(names: dict[str, Any]) -> bool:
    file = names.get("__file__")
    return type(file) is not str or "-packages/" in file or file.startswith(os.__file__[:-5])


def roots(instance: object) -> list[list[tuple[str, Any]]]:
    """The program's own first: they make the better names, and are few."""
    own: list[tuple[str, Any]] = []
    installed: list[tuple[str, Any]] = []
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), types.ModuleType):
            names = object.__getattribute__(module, "__dict__")
            (installed if is_installed(names) else own).append((name, module))
    return [[*own, ("self", instance)], installed]


def search(instance: object, deadline: float) -> Iterator[tuple[int, Callable[[], str]]]:
    """Yields each array's address, with a function that names its holder."""
    groups = roots(instance)
    names = {id(root): name for group in groups for name, root in group}
    parents: dict[int, Any] = dict.fromkeys(names)
    # A function refers to its globals, which are better reached by their module's name.
    tables = {id(root): gc.get_referents(root) for group in groups for _, root in group}
    for _, root in groups[0] + groups[1]:
        parents.update((id(part), root) for part in tables[id(root)] if id(part) not in names)
    readers: dict[int, Any] = {}

    def holder(thing: Any, ending: str) -> str:
        path = [thing]
        while id(path[-1]) not in names:
            path.append(parents[id(path[-1])])
        return describe(names[id(path[-1])], path[::-1], ending)

    for group in groups:
        queue = [part for _, root in group for part in tables[id(root)]]
        for thing in queue:
            if clock() > deadline:
                return
            kind = type(thing)
            if id(kind) not in readers:
                readers[id(kind)] = reader_for(kind)
            if readers[id(kind)]:
                with contextlib.suppress(Exception):
                    for address, ending in readers[id(kind)](thing):
                        yield address, functools.partial(holder, thing, ending)
            for part in gc.get_referents(thing):
                if id(part) not in parents and id(type(part)) not in LEAVES:
                    parents[id(part)] = thing
                    queue.append(part)


def find_holders(
    block_at: Callable[[int], int | None], count: int, instance: object
) -> dict[int, str]:
    """Names the holders of as many of `count` blocks as time allows. `instance` is the test's."""
    global time_left
    found: dict[int, str] = {}
    if not count or time_left <= 0:
        return found
    began = clock()
    with warnings.catch_warnings(), contextlib.suppress(Exception):
        warnings.simplefilter("ignore")
        # A tensor kept with its graph holds blocks that no object refers to, and the search for
        # those runs to its end. So searches get shorter as they use up the time.
        for address, holder in search(instance, began + time_left * SHARE_OF_A_SEARCH):
            block = block_at(address)
            if block is not None and block not in found:
                found[block] = holder()
                if len(found) == count:
                    break
    time_left -= clock() - began
    return found
