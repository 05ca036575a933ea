"""Opens tensors, Python numbers and rectangular lists of them, to be compared as tensors."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..collections.search import EXPLICIT_BUDGET, Search, is_array
from ..collections.short_repr import brief
from ..tensors.readers.numpy import NumpySource, describe
from ..tensors.readers.registry import source_of
from ..tensors.source import Source, whole

_NUMBERS = (int, float, complex, np.number, np.bool_)
#: The dtype names of a list whose large integers no dtype keeps exact, and so stay Python objects.
PYTHON_NUMBERS = ("int", "float")
_MOST_AXES = 32
#: Beside floats, a larger integer could change by 1 within their tolerance.
_LARGEST_AMONG_FLOATS = 2**16
#: Two floats hold an integer exactly up to here.
_LARGEST_INTEGER = 2**100
_MOST_DENSIFIED, _MOST_STORED = 2**22, 2**16
_LONGEST_RANGE = 2**22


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
    # Against floats, 0 asks for "nearly nothing". Any other integer is met exactly or not at all.
    source = _of_python(
        0.0 if number == 0 and like.metadata.kind in ("float", "complex") else number
    )
    assert source is not None
    array = np.broadcast_to(source.read(()), like.shape)
    return NumpySource(array, replace(source.metadata, shape=like.shape))


def _of_python(value: Any) -> Source | None:
    if type(value) is range and not value[_LONGEST_RANGE:]:
        value = list(value)
    first, depth = value, 0
    while isinstance(first, list | tuple) and first and depth <= _MOST_AXES:
        first, depth = first[0], depth + 1
    is_empty = isinstance(first, list | tuple) and not first
    if not (is_empty or isinstance(first, _NUMBERS) or (depth and isinstance(first, str))):
        return None
    if depth and (hasattr(value, "_fields") or Search(is_array, EXPLICIT_BUDGET).finds(value)):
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
    """An array of the same numbers: of objects, where a dtype of floats would blur an integer."""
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
    return objects if largest > _LARGEST_AMONG_FLOATS and array.dtype.kind not in "iu" else array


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
