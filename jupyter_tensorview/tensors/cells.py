"""Turns elements of unbounded size, such as objects and long strings, into bounded text."""

from __future__ import annotations

import math
import reprlib
from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from .source import Array

_CHARACTERS_IN_ALL = 30_000
_SHORTEST_LIMIT, _LONGEST_LIMIT = 40, 500
#: Strings and records are padded to their dtype's width, however little they hold.
_MOST_BYTES_KEPT = 2**24
#: In bytes. numpy itself writes a record up to this size.
_LARGEST_PLAIN_RECORD = 2**16
_CONTAINERS = (list, tuple, dict, set, frozenset, deque)


@dataclass(frozen=True, repr=False)
class Cell:
    """An element that is already text. numpy prints it as it stands."""

    text: str

    def __repr__(self) -> str:
        return self.text


def frozen_cells(values: Array) -> tuple[Array, int | None]:
    """A copy that refers to nothing of the user's, and the length cells were cut to, if any was."""
    limit = min(max(_CHARACTERS_IN_ALL // max(values.size, 1), _SHORTEST_LIMIT), _LONGEST_LIMIT)
    dtype = values.dtype
    masked = isinstance(values, np.ma.MaskedArray)
    by_field = masked and dtype.names is not None  # such a record writes its own "--"
    objects = dtype.hasobject or dtype.kind == "T" or by_field
    if not (objects or dtype.itemsize > limit):
        return values.copy(), None
    data = values if by_field else np.ma.getdata(values)
    if dtype.names and len(dtype.names) > limit:
        data = data[list(dtype.names[:limit])]  # the other fields would be cut in any case
    texts = [_text(data[index], data, limit) for index in np.ndindex(data.shape)]
    cut = any(len(text) > limit for text in texts)
    summarised = any("..." in text for text in texts)  # as a field that is a large array is
    if not (cut or summarised or objects or values.nbytes > _MOST_BYTES_KEPT):
        return values.copy(), None  # for numpy to write, which aligns the fields of records
    cells = np.empty(len(texts), object)
    cells[:] = [Cell(text if len(text) <= limit else text[:limit] + "…") for text in texts]
    cells = cells.reshape(data.shape)
    if masked and not by_field:
        cells = np.ma.masked_array(cells, np.ma.getmask(values))
    return cells, limit if cut else None


def _text(element: Any, owner: Array, limit: int) -> str:
    if isinstance(element, np.str_ | np.bytes_) and owner.dtype.kind in "US":
        element = element.item()
    if type(element) in (str, bytes):
        return repr(element[: limit + 1])
    if isinstance(element, np.ndarray) and element.dtype.hasobject and _is_cycle(element, owner):
        return "<cycle>"
    try:
        text = _record_text(element) if owner.dtype.kind == "V" else _bounded_repr(element, limit)
    except Exception as error:  # noqa: BLE001 - the user's own __repr__ may raise anything
        return f"<{type(element).__name__}: repr raised {type(error).__name__}>"
    # numpy marks a list, which would otherwise look like one more axis.
    return f"list({text})" if type(element) is list else text


def _record_text(record: Any) -> str:
    """numpy before 2.0 writes every value of a field that is an array, however large."""
    names = record.dtype.names if isinstance(record, np.void) else None
    if not names or record.dtype.itemsize <= _LARGEST_PLAIN_RECORD:
        return str(record)
    fields = [
        np.array2string(field, separator=", ", threshold=_LONGEST_LIMIT).replace("\n", "")
        if isinstance(field, np.ndarray)
        else _record_text(field)
        for field in (record[name] for name in names)
    ]
    return f"({', '.join(fields)}{',' if len(fields) == 1 else ''})"


def _bounded_repr(element: Any, limit: int) -> str:
    shape = getattr(element, "shape", None) if hasattr(type(element), "__array__") else None
    if isinstance(shape, tuple) and _printed_values(shape) > limit:
        return f"{type(element).__name__}(..., shape={tuple(shape)})"
    return reprlib.repr(element) if _exceeds_limit(element, limit) else repr(element)


def _printed_values(shape: tuple[Any, ...]) -> int:
    """How many values the repr of a tensor has, under the usual print options."""
    lengths = [length for length in shape if isinstance(length, int)]
    size = math.prod(lengths)
    return size if size <= 1000 else math.prod(min(length, 6) for length in lengths)


def _exceeds_limit(element: Any, limit: int) -> bool:
    """Whether nested containers hold so much that their repr would be cut in any case."""
    pending, left = [element], limit
    while pending and left >= 0:
        item = pending.pop()
        if isinstance(item, str | bytes):
            left -= len(item)
        elif isinstance(item, _CONTAINERS):
            left -= len(item)
            pending += islice(item.values() if isinstance(item, dict) else item, limit)
    return left < 0


def _is_cycle(element: Array, owner: Array) -> bool:
    """Whether the element is the array that `owner` was read from, or one that holds itself."""
    return any(item is element for item in element.flat[:1000]) or element is owner.base
