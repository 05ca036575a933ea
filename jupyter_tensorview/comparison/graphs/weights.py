"""Compares the weights and constants that paired statements read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from ...collections.torch_modules import is_module_class
from ...graphs.lines import type_text
from ...graphs.model import Constant, Graph, Path, Weight
from ...tensors.source import Index
from ..operands import open_operand
from ..tensors import compare_tensors

Data = Weight | Constant
#: What `DataComparer.change` gives where nothing has changed, and where it cannot tell.
Unchanged = Literal["same", "unread"]


@dataclass(frozen=True)
class DataChange:
    text: str
    #: How many values differ.
    values: int = 1
    largest_error: tuple[float, Index] | None = None


@dataclass(frozen=True)
class WeightChange:
    path: str
    #: Its path in the expected graph.
    expected_path: str
    change: DataChange


@dataclass(frozen=True)
class WeightsDiff:
    #: How many pairs there are, and how many of those could not be read.
    paired: int
    unread: int
    changed: tuple[WeightChange, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]


class DataComparer:
    """Reads each pair once."""

    def __init__(self) -> None:
        self.change = cache(_change)

    def weights(
        self, actual: Graph, expected: Graph, used_alike: Iterable[tuple[Weight, Weight]]
    ) -> WeightsDiff:
        """Weights pair up by their use or by that of their module, and the rest by their paths."""
        used = dict.fromkeys(used_alike)
        pairs = [pair for pair in used if not _is_module(pair[0])]
        moved = {one.path: other.path for one, other in used if _is_module(one)}
        ours, theirs = (
            {w.path: w for w in graph.weights if w.path not in paired and not _is_module(w)}
            for graph, paired in (
                (actual, {one.path for one, _ in pairs}),
                (expected, {other.path for _, other in pairs}),
            )
        )
        for path in sorted(ours, key=lambda path: _counterpart(path, moved) is None):
            counterpart = _counterpart(path, moved) or path
            if counterpart in theirs:
                pairs.append((ours.pop(path), theirs.pop(counterpart)))
        changes = {(_name(one), _name(other)): self.change(one, other) for one, other in pairs}
        return WeightsDiff(
            paired=len(changes),
            unread=sum(change == "unread" for change in changes.values()),
            changed=tuple(
                WeightChange(*paths, each)
                for paths, each in changes.items()
                if isinstance(each, DataChange)
            ),
            added=tuple(map(_name, ours.values())),
            removed=tuple(map(_name, theirs.values())),
        )


def _is_module(weight: Weight) -> bool:
    is_held = weight.kind == "attribute" and weight.read is not None
    return is_held and is_module_class(type(weight.read and weight.read()))


def _counterpart(path: Path, moved: Mapping[Path, Path]) -> Path | None:
    """Where a weight is in the other graph, if it lies in a module that has been paired."""
    lengths = (length for length in range(len(path)) if path[:length] in moved)
    return next((moved[path[:length]] + path[length:] for length in lengths), None)


def _name(weight: Weight) -> str:
    return ".".join(map(str, weight.path))


def _change(actual: Data, expected: Data) -> DataChange | Unchanged:
    types = type_text(expected.type), type_text(actual.type)
    if actual.read is None or expected.read is None:
        return DataChange(" → ".join(types)) if all(types) and types[0] != types[1] else "unread"
    values = actual.read(), expected.read()
    if values[0] is values[1]:
        return "same"
    ours, theirs = map(open_operand, values)
    if ours is None or theirs is None:
        return _object_change(*values)
    forms = tuple(f"{each.metadata.dtype} {each.metadata.shape}" for each in (theirs, ours))
    result = compare_tensors(ours, theirs, (0.0, 0.0))
    if forms[0] != forms[1]:
        return DataChange(" → ".join(forms), result.mismatched, result.largest_error)
    if result.difference is None or not result.mismatched:
        return "same" if result.difference else "unread"
    largest = f", by up to {result.largest_error[0]:.3g}" if result.largest_error else ""
    text = f"{result.mismatched:,} of {ours.metadata.size:,} values{largest}"
    return DataChange(text, result.mismatched, result.largest_error)


def _object_change(actual: object, expected: object) -> DataChange | Unchanged:
    """For what a graph holds whole, such as a string or the structure of its result."""
    if type(actual) is not type(expected):
        return DataChange(f"{type(expected).__name__} → {type(actual).__name__}")
    if type(actual).__eq__ is object.__eq__:
        return "unread"
    return "same" if (actual == expected) is True else DataChange("another value")
