"""Text of a bounded length for anything that stands beside tensors, however large it is."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..document.words import format_count, shortened
from ..tensors.readers.registry import is_tensor_class
from .containers import Contents, head_and_tail, opener_of

CUT = "… (cut here: print() it for the rest)"

_LONGEST = 100
#: Of the containers that are not exactly lists, tuples or dicts, longer ones give no full repr.
_MOST_ITEMS = 1000
_DEEPEST = 20
_ITEMS = 8
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", dict: "{}"}
#: An address would make the same cell give another output each time.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def brief(value: Any, depth: int = 2) -> str:
    """Like ``repr``, on one line, saying so wherever it is cut."""
    cls = type(value)
    if cls is int and value.bit_length() > 256:  # past 4,300 digits, str raises
        return f"int of {value.bit_length():,} bits"
    if cls is int or issubclass(cls, np.number | np.bool_):
        return str(value)
    if is_tensor_class(cls) and not issubclass(cls, np.generic):
        return f"<{cls.__name__}>"
    if cls in (str, bytes, bytearray):
        return shortened(repr(value[: _LONGEST + 1]), _LONGEST)
    if cls in (set, frozenset) and len(value) > _ITEMS:
        return f"{cls.__name__} of {len(value):,} items"
    opener = opener_of(cls)
    contents = opener(value) if opener else None
    if contents is not None and (cls in _BRACKETS or not _is_shallow(contents)):
        return _container(cls, contents, depth)
    return shortened(" ".join(own_repr(value)[: 4 * _LONGEST].split()), _LONGEST)


def full_repr(value: object, limit: int) -> tuple[str, bool]:
    """At most `limit` characters of the repr, and whether they are all of it."""
    pieces, length = [], 0
    for piece in _pieces(value, limit, _DEEPEST):
        pieces.append(piece)
        length += len(piece)
        if length > limit:
            break
    return "".join(pieces)[:limit], length <= limit


def _pieces(value: Any, limit: int, depth: int) -> Iterator[str]:
    """The repr a little at a time, so that a huge container costs only what is used of it."""
    cls = type(value)
    if cls in _BRACKETS and depth:
        yield _BRACKETS[cls][0]
        for at, item in enumerate(head_and_tail(value.items() if cls is dict else value, limit, 0)):
            yield ", " if at else ""
            if cls is dict:
                yield from _pieces(item[0], limit, depth - 1)
                yield ": "
            yield from _pieces(item[1] if cls is dict else item, limit, depth - 1)
        yield closing_of(cls, len(value))
    elif cls in (str, bytes, bytearray):
        yield repr(value[: limit + 1])
    elif cls in _BRACKETS or cls is int or is_tensor_class(cls) or _is_long(value):
        yield brief(value, 0)
    else:
        yield own_repr(value)


def closing_of(cls: type, count: int) -> str:
    """What ends a list, a tuple or a dict of so many items."""
    return ",)" if cls is tuple and count == 1 else _BRACKETS[cls][1]


def _is_long(value: Any) -> bool:
    if type(value) in (set, frozenset):
        return len(value) > _MOST_ITEMS
    opener = opener_of(type(value))
    contents = opener(value) if opener else None
    return contents is not None and len(contents.values) > _MOST_ITEMS


def own_repr(value: object, write: Callable[[Any], str] = repr) -> str:
    try:
        return _ADDRESS.sub("", write(value))
    except Exception as error:  # noqa: BLE001 - the user's own __repr__ may raise anything
        return f"<{type(value).__name__}: repr raised {type(error).__name__}>"


def _is_shallow(contents: Contents) -> bool:
    """Whether the container's own repr is sure to be short work."""
    few = len(contents.values) <= 4 * _ITEMS
    return few and not any(opener_of(type(value)) for value in list(contents.values))


def _container(cls: type, contents: Contents, depth: int) -> str:
    count = len(contents.values)
    size = f"{cls.__name__} of {format_count(count, 'item')}"
    if count and (not depth or cls not in _BRACKETS):
        return size
    items = [brief(value, depth - 1) for value in head_and_tail(contents.values, _ITEMS, 0)]
    if cls is dict:
        keys = head_and_tail(contents.keys, _ITEMS, 0)
        items = [f"{brief(key, 0)}: {item}" for key, item in zip(keys, items, strict=False)]
    text = _BRACKETS[cls][0] + ", ".join(items)
    if count <= _ITEMS and len(text) < _LONGEST:
        return text + closing_of(cls, count)
    return f"{size}: {text[: _LONGEST // 2]}…"
