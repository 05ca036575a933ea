"""Takes the output of a call apart, into its structure, its Python values and its tensors."""

from __future__ import annotations

import cmath
import sys
from collections.abc import Iterator
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np

from ...collections.containers import opener_of
from ...collections.leaves import Named, items_of
from ...collections.objects import is_atom
from ...collections.paths import joined_path
from ...collections.short_repr import brief
from ...collections.torch_modules import is_module_class
from ...tensors.readers.registry import LIBRARIES, is_tensor_class, package_of, source_of
from ..results import DEEPEST, KeptContainer, KeptItem, KeptTensor, NotKept, PlainValue

#: Enough for the `tolist()` of a batch, and a second or two to walk.
MOST_ITEMS = 500_000
#: Each of these floats is measured as a value of the run, which takes far longer than listing it.
_MOST_FLOATS = 1000
#: JSON refuses an integer of more than 4,300 digits.
_MOST_BITS = 4096
_ROOT = "output"
_STORAGE_SETTINGS = ("dtype", "device")
_VALUE_MODULES = ("datetime", "decimal", "fractions", "pathlib", "uuid")


class OpenedOutput:
    """`tree` is the whole output. Each `KeptTensor` in it is a position in `values`."""

    def __init__(self, output: object) -> None:
        #: The tensors and floats, each with its path in the output: "", "[0]", ".logits".
        self.values: list[Named] = []
        #: The paths of those that are held by a plain object, such as a cache.
        self.in_objects: set[str] = set()
        self._room, self._floats = MOST_ITEMS, 0
        self.tree = self._item(_ROOT, output, (), in_object=False)

    def _item(self, path: str, obj: Any, outer: tuple[int, ...], in_object: bool) -> KeptItem:
        cls = type(obj)
        if cls in (float, complex) and not in_object:
            self._add_float(path, obj)
        if cls not in (float, int, str, bool) and is_tensor_class(cls):
            if not (isinstance(obj, np.ndarray) and np.ma.is_masked(obj)):
                return self._tensor(path, obj, in_object)
            parts = ("data", obj), ("mask", np.ma.getmask(obj))
            both = ((key, self._tensor(joined_path(path, key), x, in_object)) for key, x in parts)
            return KeptContainer(cls.__name__, tuple(both))
        if is_module_class(cls):
            return NotKept(cls.__name__, "it is a module")
        is_object = opener_of(cls) is None
        if is_object and not isinstance(plain := plain_value(obj), NotKept):
            return plain
        if is_atom(cls):
            # An attribute that holds a class or a function is a setting, and its name tells it.
            name = getattr(obj, "__qualname__", None) if in_object else None
            return f"<{name}>" if name else NotKept(cls.__name__, "it is code")
        if id(obj) in outer:
            return f"<the enclosing {cls.__name__}>"
        items = [*islice(items_of(obj), self._room + 1)]
        if len(items) > self._room or len(outer) >= DEEPEST:
            return NotKept(cls.__name__, "it is too large")
        if is_object and (not items or isinstance(obj, Iterator)):
            return NotKept(cls.__name__, "its contents cannot be read")
        self._room -= len(items)
        # A transformers output has each field both as an item and as an attribute.
        items = [*{(_key(key), id(x)): (key, x) for key, x in items}.values()]
        if is_object:  # where and how its tensors are stored is no part of their values
            items = [pair for pair in items if type(pair[1]).__name__ not in _STORAGE_SETTINGS]
        inside = (*outer, id(obj)), in_object or is_object
        kept = ((_key(key), self._item(joined_path(path, key), x, *inside)) for key, x in items)
        return KeptContainer(cls.__name__, tuple(kept), is_object)

    def _tensor(self, path: str, tensor: object, in_object: bool) -> KeptItem:
        source = None if package_of(type(tensor)) in LIBRARIES else source_of(tensor)
        if source is not None and source.residence == "lazy":
            return NotKept(type(tensor).__name__, "it would take a computation to read")
        self.values.append((path.removeprefix(_ROOT), tensor))
        if in_object:
            self.in_objects.add(self.values[-1][0])
        return KeptTensor(len(self.values) - 1)

    def _add_float(self, path: str, number: complex) -> None:
        self._floats += 1
        has_room = self._floats <= _MOST_FLOATS
        if has_room or (not cmath.isfinite(number) and len(self.values) < 2 * _MOST_FLOATS):
            self.values.append((path.removeprefix(_ROOT), number))


def plain_value(obj: Any) -> PlainValue | NotKept:
    """A number or a string as it is, and any other value that its text tells whole as that text.

    >>> plain_value(3), plain_value({2, 1}), plain_value(range(2))
    (3, '{1, 2}', 'range(0, 2)')
    """
    cls = type(obj)
    if obj is None or cls in (bool, float, complex, str):
        return obj
    if issubclass(cls, Enum):
        return f"{cls.__name__}.{obj.name}"
    if issubclass(cls, int):
        return int(obj) if obj.bit_length() <= _MOST_BITS else hex(obj)
    if issubclass(cls, float | str):
        return float(obj) if issubclass(cls, float) else str.__str__(obj)
    if cls in (set, frozenset):
        members = [repr(each) if is_atom(type(each)) else "" for each in obj]
        if all(members):
            return f"{{{', '.join(sorted(members))}}}"
    elif not callable(obj) and (is_atom(cls) or package_of(cls) in _VALUE_MODULES):
        return str(obj) if cls is not type(sys) else obj.__name__
    return NotKept(cls.__name__, "its contents cannot be read")


def _key(key: object) -> str | int:
    return key if type(key) is int or type(key) is str else brief(key)
