"""What a reader finds in a file or a folder."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from ..comparison.stored import UnreadValue
from .access import ByteRange

Value = TypeVar("Value")
LeftOutRole = Literal["copy", "training", "other"]


@dataclass(frozen=True)
class LeftOut:
    """A file or folder of tensors that lies beside a checkpoint, and is not among its entries."""

    path: Path
    #: A "copy" has the same model in another format or precision, or is a shard that is not used.
    #: "training" is a trainer's own state. Nothing is known of any "other".
    role: LeftOutRole


@dataclass(frozen=True)
class FileContents:
    """The tensors of a checkpoint by key, and what else it holds."""

    format_name: str
    entries: Mapping[Any, object]
    metadata: Mapping[str, object] = field(default_factory=dict)
    #: The programs that the entries are the weights of, by subfolder. "" is the top.
    graphs: Mapping[str, object] = field(default_factory=dict)
    #: The keys of `metadata` that define the model, and do not merely describe it.
    defining: frozenset[str] = frozenset()
    #: By their paths within the folder.
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)
    #: The files that were read besides the one that was named: shards and external data.
    companions: frozenset[Path] = frozenset()


class _Fingerprint:
    """Equal for the same bytes. They are read when it is first compared."""

    def __init__(self, pieces: Callable[[], Iterable[bytes]]) -> None:
        self._pieces = pieces

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256()
        for piece in self._pieces():
            digest.update(piece)
        return digest.digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Fingerprint) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)


def unread_value(what: str, pieces: Callable[[], Iterable[bytes]]) -> UnreadValue:
    """Stands for a part of a file that is not read. It equals one that is stored the same."""
    return UnreadValue(what, _Fingerprint(pieces))


def unread_bytes(part: ByteRange) -> UnreadValue:
    return unread_value(f"{part.length:,} bytes that are not an array", part.pieces)


def unique_names(named: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """A dict that keeps every value of a name that is repeated.

    >>> unique_names([("w", 1), ("w", 2)])
    {'w': 1, 'w #2': 2}
    """
    found: dict[str, Value] = {}
    copies: dict[str, int] = {}
    for name, value in named:
        key = name
        while key in found:
            copies[name] = copies.get(name, 1) + 1
            key = f"{name} #{copies[name]}"
        found[key] = value
    return found


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key that puts ``h.2`` before ``h.10``. For formats that keep no order of their own."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name


def nested(paths: Iterable[tuple[tuple[str | int, ...], object]]) -> dict[Any, object]:
    """The tree that was flattened to these paths. A whole number is a position in a list.

    >>> nested([(("a", 0), 1.5), (("a", 1), 2.5), (("b",), 3)])
    {'a': [1.5, 2.5], 'b': 3}
    """
    groups: dict[str | int, list[Any]] = {}
    for (key, *rest), value in paths:
        groups.setdefault(key, []).append((rest, value))
    return {key: _subtree(group) for key, group in groups.items()}


def _subtree(group: list[Any]) -> object:
    if not group[0][0]:
        return group[0][1]
    items = nested(group)
    is_list = items.keys() == set(range(len(items)))
    return [items[position] for position in range(len(items))] if is_list else items
