"""Opens what is given to `compare`: tensors, Python numbers, lists of them, and collections."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..collections.search import EXPLICIT_BUDGET, Search, is_array
from ..collections.short_repr import brief
from ..collections.tree import Leaf, Other, Unvisited, flatten
from ..collections.walk import ALL_ENTRIES, walk
from ..tensors.readers.numpy import NumpySource, describe
from ..tensors.readers.registry import source_of
from ..tensors.source import Source, whole
from .errors import EXACT_INTEGERS

_NUMBERS = (int, float, complex, np.number, np.bool_)
#: The dtype names of a list whose numbers no dtype holds exactly, and so stay Python objects.
PYTHON_NUMBERS = ("int", "float")
_MOST_AXES, _DEEPEST = 32, 64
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


def open_item(value: object) -> Source | None:
    """As `open_operand`, but an integer past the limit is left to be compared as an object."""
    try:
        return open_operand(value)
    except _IntegerTooLarge:
        return None


class _IntegerTooLarge(ValueError):
    """The state of a random generator has such integers."""


def broadcast(number: object, like: Source) -> Source:
    """A Python number as a tensor of the other's shape."""
    source = _of_python(number)
    assert source is not None
    array = np.broadcast_to(source.read(()), like.shape)
    return NumpySource(array, replace(source.metadata, shape=like.shape))


#: Where a collection comes from. The weights in a file pair more freely than by path alone.
CollectionOrigin = Literal["memory", "file", "onnx"]


@dataclass(frozen=True)
class OpenedCollection:
    """The contents of one collection, by path."""

    #: Its type, or the name of its file.
    name: str
    operands: dict[str, Operand]
    #: The objects behind those operands that are tensors.
    tensors: dict[str, object]
    #: The paths of a module's tensors that are not in its ``state_dict``.
    attributes: frozenset[str]
    origin: CollectionOrigin = "memory"


def open_collections(
    actual: object, expected: object
) -> tuple[OpenedCollection, OpenedCollection] | None:
    """Two collections, opened to the same depth. ``None`` unless both are collections."""
    search = Search(is_array, EXPLICIT_BUDGET)
    if any(_count_entries(side, search, {}, 0) > _MOST_ENTRIES for side in (actual, expected)):
        raise _too_large()
    ours, theirs = _contents(actual, ""), _contents(expected, "")
    if ours is None or theirs is None:
        return None
    for _ in range(_DEEPEST):
        deeper = _opened_further(ours, theirs), _opened_further(theirs, ours)
        if deeper == (ours, theirs):
            return _opened(actual, ours, theirs), _opened(expected, theirs, ours)
        ours, theirs = deeper
    raise _too_large()


def _too_large() -> ValueError:
    return ValueError(
        f"cannot compare collections of more than {_MOST_ENTRIES:,} entries or "
        f"{_DEEPEST} levels: compare their parts"
    )


def _count_entries(obj: object, search: Search, counted: dict[int, Any], depth: int) -> int:
    """At least how many entries there are, by types alone, so that a refusal is quick.

    A sequence of numbers counts for nothing, since it is compared as one tensor.
    """
    if id(obj) in counted:
        return counted[id(obj)][0]
    contents = search.open(obj) if depth <= _DEEPEST else None
    if contents is None:
        return 0
    counted[id(obj)] = 0, obj  # which ends a cycle, and keeps the id from being used again
    classes = set(map(type, contents.values))
    is_sequence = isinstance(contents.keys, range) and depth > 0
    own = 0 if is_sequence and not any(map(search.is_tensor, classes)) else 1
    count = own * len(contents.values)
    for value in () if classes <= {bool, int, float, str} else contents.values:
        if count > _MOST_ENTRIES:
            break
        count += max(_count_entries(value, search, counted, depth + 1) - own, 0)
    counted[id(obj)] = count, obj
    return count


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
        if len(opened) > _MOST_ENTRIES:
            raise _too_large()
    return opened


def _is_array(node: Leaf | Other | None) -> bool:
    return node is not None and (isinstance(node, Leaf) or open_operand(node.value) is not None)


def _opened(
    obj: object, contents: dict[str, Leaf | Other], other: dict[str, Leaf | Other]
) -> OpenedCollection:
    leaves = [node for node in contents.values() if isinstance(node, Leaf)]
    storage = {leaf: leaf.stores for leaf in leaves if leaf.stores}
    compared = {leaf for leaf in storage if _is_compared_as_storage(leaf, other)}
    dropped = {storage[leaf] if leaf in compared else leaf for leaf in storage}
    return OpenedCollection(
        type(obj).__name__,
        {path: _operand(node) for path, node in contents.items() if node not in dropped},
        {leaf.path: leaf.tensor for leaf in leaves if leaf.tensor is not None},
        frozenset(leaf.path for leaf in leaves if leaf.role == "attribute"),
    )


def _is_compared_as_storage(leaf: Leaf, other: dict[str, Leaf | Other]) -> bool:
    """Two unreadable wrappers of one form are compared by the tensors that they are stored in."""
    counterpart = other.get(leaf.path)
    if not (leaf.stores and isinstance(counterpart, Leaf) and counterpart.stores):
        return False
    wrappers = leaf.stores.source, counterpart.stores.source
    forms = {(each.metadata.type_name, each.metadata.shape) for each in wrappers}
    return len(forms) == 1 and all(each.unavailable for each in wrappers)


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
        raise _IntegerTooLarge(f"cannot compare {brief(value)}: integers are limited to 2**100")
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
