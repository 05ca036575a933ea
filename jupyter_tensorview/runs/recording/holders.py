"""Shallow copies of containers, objects and closures, which notice a change and undo it."""

from __future__ import annotations

import random
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import is_
from types import FunctionType
from typing import Any

import numpy as np

from ...collections.objects import attributes_of, instance_dict
from ...tensors.readers.registry import package_of
from .calls import variables_of

_BUILT_IN = (OrderedDict, dict, list, deque, set, bytearray)


class ShallowCopy:
    def __init__(self, read: Callable[[], list[Any]], write: Callable[[list[Any]], None]) -> None:
        self._read, self._write, self._old = read, write, read()

    def is_current(self) -> bool:
        now = self._read()
        return len(now) == len(self._old) and all(map(is_, now, self._old))

    def restore(self) -> None:
        if not self.is_current():
            self._write(self._old)


def copies_of_object(obj: Any) -> Iterator[ShallowCopy]:
    """Of its items, its attributes, and the built-in containers among those."""
    own = instance_dict(obj)
    yield from copies_of_containers((obj, own, *own.values()))
    if hasattr(type(obj), "__slots__"):
        names = [name for name in attributes_of(obj) if name not in own]
        yield ShallowCopy(partial(_read_slots, obj, names), partial(_write_slots, obj, names))


def copies_of_containers(candidates: Sequence[Any]) -> Iterator[ShallowCopy]:
    """Each is read through its built-in class, since a subclass's methods may do anything."""
    for each in candidates:
        if issubclass(type(each), _BUILT_IN):
            base = next(base for base in type(each).__mro__ if base in _BUILT_IN)
            yield ShallowCopy(partial(_read_items, each, base), partial(_write_items, each, base))


def copy_of_variables(function: FunctionType) -> ShallowCopy:
    """Of its closure, and of the globals that it names."""
    names = [name for name, _ in variables_of(function)]
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))

    def write(values: list[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            if name in cells:
                cells[name].cell_contents = value
            else:
                function.__globals__[name] = value

    return ShallowCopy(lambda: [value for _, value in variables_of(function)], write)


def is_generator_class(cls: type) -> bool:
    is_named_so = cls.__name__ in ("Generator", "RandomState", "Random")
    return is_named_so and package_of(cls) in ("numpy", "torch", "random")


def rewinders_of(generators: Sequence[Any]) -> Iterator[Callable[[], object]]:
    """Functions that put these random generators, and Python's and numpy's own, back here."""
    yield partial(random.setstate, random.getstate())
    if "numpy.random" in sys.modules:
        yield partial(np.random.set_state, np.random.get_state(legacy=False))
    for each in generators:
        if isinstance(each, random.Random):
            yield partial(each.setstate, each.getstate())
        elif hasattr(each, "bit_generator"):
            yield partial(setattr, each.bit_generator, "state", each.bit_generator.state)
        else:
            yield partial(each.set_state, each.get_state())


def _read_slots(obj: Any, names: Sequence[str]) -> list[Any]:
    return [*map(attributes_of(obj).get, names)]


def _write_slots(obj: Any, names: Sequence[str], values: list[Any]) -> None:
    for name, value in zip(names, values, strict=True):
        object.__setattr__(obj, name, value)


def _read_items(container: Any, base: Any) -> list[Any]:
    if issubclass(base, dict):
        return [*base.keys(container), *base.values(container)]
    return [*base.__iter__(container)]


def _write_items(container: Any, base: Any, items: list[Any]) -> None:
    base.clear(container)
    if issubclass(base, dict):
        for key, value in zip(items, items[len(items) // 2 :], strict=False):
            base.__setitem__(container, key, value)
    else:
        (base.update if base is set else base.extend)(container, items)
