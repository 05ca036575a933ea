"""Opens what is given to `compare`: tensors, Python numbers, lists of them, and collections."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..adapters.numpy import NumpySource, describe
from ..adapters.registry import source_of
from ..collections.short_repr import brief
from ..collections.tree import Leaf, Other, Unvisited, flatten
from ..collections.walk import ALL_ENTRIES, EXPLICIT_BUDGET, Search, is_array, walk
from ..tensors.source import Source, whole
from .errors import EXACT_INTEGERS

_NUMBERS = (int, float, complex, np.number, np.bool_)
_MOST_AXES = 32
#: Two floats hold an integer exactly up to here.
_LARGEST_INTEGER = 2**100
_MOST_DENSIFIED, _MOST_STORED = 2**22, 2**16
_MOST_ENTRIES = 100_000
_LONGEST_RANGE = 2**22


@dataclass(frozen=True)
class PlainValue:
    """An entry of a collection that is neither a tensor nor a number."""

    value: Any
    text: str


Operand = Source | PlainValue


def open_operand(value: object) -> Source | None:
    """A tensor, a number or a rectangular list of numbers, opened for reading."""
    source = source_of(value)
    return _of_python(value) if source is None else _dense(source)


def broadcast(number: object, like: Source) -> Source:
    """A Python number as a tensor of the other's shape."""
    source = _of_python(number)
    assert source is not None
    array = np.broadcast_to(source.read(()), like.shape)
    return NumpySource(array, replace(source.metadata, shape=like.shape))


@dataclass(frozen=True)
class OpenedCollection:
    """The contents of one collection, by path."""

    operands: dict[str, Operand]
    tensors: dict[str, object]


def open_collections(
    actual: object, expected: object
) -> tuple[OpenedCollection, OpenedCollection] | None:
    """Two collections, opened to the same depth."""
    sides = _contents(actual, ""), _contents(expected, "")
    if sides[0] is None or sides[1] is None:
        return None
    ours, theirs = sides[0], sides[1]
    for _ in range(2 * _MOST_AXES):
        deeper = _opened_further(ours, theirs), _opened_further(theirs, ours)
        if deeper == (ours, theirs):
            return _opened(ours), _opened(theirs)
        ours, theirs = deeper
        if max(len(ours), len(theirs)) > _MOST_ENTRIES:
            break
    raise _too_large()


def _too_large() -> ValueError:
    return ValueError(
        f"cannot compare collections of more than {_MOST_ENTRIES:,} entries or "
        f"{2 * _MOST_AXES} levels: compare their parts"
    )


def _contents(obj: object, path: str) -> dict[str, Leaf | Other] | None:
    tree = walk(obj, ALL_ENTRIES, path)
    if tree is None:
        return None
    contents = {}
    for node in flatten(tree):
        if isinstance(node, Unvisited):
            raise _too_large()
        contents[node.path] = node
    return contents


def _opened_further(
    side: dict[str, Leaf | Other], other: dict[str, Leaf | Other]
) -> dict[str, Leaf | Other]:
    """Opens containers that hold no tensor, unless they and their counterparts read as arrays."""
    opened: dict[str, Leaf | Other] = {}
    for path, node in side.items():
        counterpart = other.get(path)
        whole_already = isinstance(node, Leaf) or (_is_array(counterpart) and _is_array(node))
        inside = None if isinstance(node, Leaf) or whole_already else _contents(node.value, path)
        opened.update(inside or {path: node})
    return opened


def _is_array(node: Leaf | Other | None) -> bool:
    return node is not None and (isinstance(node, Leaf) or open_operand(node.value) is not None)


def _opened(contents: dict[str, Leaf | Other]) -> OpenedCollection:
    tensors = {path: node.tensor for path, node in contents.items() if isinstance(node, Leaf)}
    return OpenedCollection({path: _operand(node) for path, node in contents.items()}, tensors)


def _operand(node: Leaf | Other) -> Operand:
    if isinstance(node, Leaf):
        return _dense(node.source)
    return open_operand(node.value) or PlainValue(node.value, node.describe())


def _of_python(value: Any) -> Source | None:
    if type(value) is range and not value[_LONGEST_RANGE:]:
        value = list(value)
    first, depth = value, 0
    while isinstance(first, list | tuple) and first and depth <= _MOST_AXES:
        first, depth = first[0], depth + 1
    is_empty = isinstance(first, list | tuple) and not first
    if not (is_empty or isinstance(first, _NUMBERS) or (depth and isinstance(first, str))):
        return None
    if hasattr(value, "_fields") or Search(is_array, EXPLICIT_BUDGET).finds(value):
        return None
    array = _exact_array(value)
    if array is None:
        return None
    metadata = replace(describe(array), framework="Python", type_name=type(value).__name__)
    if array.dtype == object:
        whole_numbers = all(type(number) is int for number in array.flat)
        kind: Any = "int" if whole_numbers else "float"
        metadata = replace(metadata, kind=kind, dtype=kind)
    return NumpySource(array, metadata)


def _exact_array(value: Any) -> np.ndarray[Any, Any] | None:
    """An array of the same numbers: of objects, where a dtype would round an integer."""
    try:
        objects = np.array(value, dtype=object)
    except ValueError:  # ragged
        return None
    classes = set(map(type, objects.flat))
    if classes == {str}:
        return objects.astype(str)
    if not all(issubclass(cls, _NUMBERS) for cls in classes):
        return None
    largest = max((abs(number) for number in objects.flat if type(number) is int), default=0)
    if largest > _LARGEST_INTEGER:
        raise ValueError(f"cannot compare {brief(value)}: integers are limited to 2**100")
    array = np.array(value)
    return objects if largest > EXACT_INTEGERS and array.dtype.kind not in "iu" else array


def _dense(source: Source) -> Source:
    """A small sparse tensor made dense, or any other packed one marked as unavailable."""
    packed, metadata = source.packed(), source.metadata
    if packed is None or source.unavailable:
        return source
    if metadata.size is None:
        return Source(metadata, "it is ragged; compare its components")
    stored = packed.values.shape
    if metadata.size > _MOST_DENSIFIED or math.prod(stored) > _MOST_STORED:
        return Source(metadata, "it is sparse and large; compare dense slices of it")
    values = packed.values.read(whole(stored))
    dense = np.zeros(source.shape, values.dtype)
    for position, value in enumerate(values):
        dense[packed.locate(position)] += value
    return NumpySource(dense, metadata)
