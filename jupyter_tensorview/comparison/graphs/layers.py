"""Finds which layers were removed from a numbered container, or added to it, by their weights.

Like layers have the same statements, so only their weights say which of them is gone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from ...graphs.model import Graph, Path, path_of
from ...graphs.nodes import every_node
from ...tensors.source import Array
from ..operands import open_operand
from .data import Data, leaf_module
from .statements import NamelessStatement

#: A weight is known by this many of its values. They are alike if they are within this share of
#: their size, which fine-tuning stays under and two initialisations do not.
_SAMPLE, _ALIKE = 32, 0.3
#: The search takes the shorter container's length times the difference of the two lengths.
_MOST_TRIALS = 20_000

_Layers = dict[int, list[NamelessStatement]]


@dataclass
class Renumbering:
    #: From a layer's path in the actual graph to its number in the expected one.
    numbers: dict[Path, int] = field(default_factory=dict)
    removed: list[Path] = field(default_factory=list)
    added: list[Path] = field(default_factory=list)

    def expected_path(self, path: Path) -> Path:
        """An added layer gets the number -1, which no layer has."""
        if not self.numbers:
            return path
        return tuple(self.numbers.get(path[: at + 1], step) for at, step in enumerate(path))


def renumbering(ours: dict[Path, _Layers], theirs: dict[Path, _Layers]) -> Renumbering:
    found = Renumbering()
    sample = cache(_sample)

    def likeness(one: Sequence[NamelessStatement], other: Sequence[NamelessStatement]) -> int:
        """How many statements are the same, and how many weights are alike."""
        pairs = [(a, b) for a, b in zip(one, other, strict=False) if a.pattern == b.pattern]
        state = (each for a, b in pairs for each in zip(a.state, b.state, strict=False))
        return len(pairs) + sum(_are_alike(sample(a), sample(b)) for a, b in state)

    for path in sorted(ours, key=len):
        there = found.expected_path(path)
        here, other = ours[path], theirs.get(there, {})
        short, long = sorted((here, other), key=len)
        if not 0 < len(short) * (len(long) - len(short)) <= _MOST_TRIALS:
            continue
        kept = _best_subsequence(short, long, likeness)
        pairs = dict(
            zip(short, kept, strict=True) if short is here else zip(kept, short, strict=True)
        )
        found.numbers |= {(*path, number): pairs.get(number, -1) for number in here}
        found.added += [(*path, number) for number in here if number not in pairs]
        found.removed += [(*there, number) for number in other if number not in pairs.values()]
    return found


def containers(graph: Graph, statements: Sequence[NamelessStatement]) -> dict[Path, _Layers]:
    """The statements of each item. One that has none, as an idle dropout, is still there."""
    ran = (node.origin.scope[-1].path for node in every_node(graph.entry.body) if node.origin.scope)
    modules: dict[str, list[NamelessStatement]] = {module: [] for module in ran}
    for statement in statements:
        modules.setdefault(statement.module, []).append(statement)
    found: defaultdict[Path, _Layers] = defaultdict(dict)
    for module, own in modules.items():
        path = path_of(module)
        for at, step in enumerate(path):
            if isinstance(step, int):
                found[path[:at]].setdefault(step, []).extend(own)
    return found


def _best_subsequence(short: _Layers, long: _Layers, likeness: Any) -> list[int]:
    """The numbers of the layers of `long` that are most like those of `short`, in order."""
    numbers = list(long)
    # By how many layers of `long` have been skipped: the best score, and the layers chosen for it.
    best: list[tuple[float, list[int]]] = [(0, [])] * (len(long) - len(short) + 1)
    for at, (own, layer) in enumerate(short.items()):
        before = best[0]
        for skipped, reached in enumerate(best):
            before = max(before, reached, key=lambda each: each[0])
            number = numbers[at + skipped]
            # Where nothing else decides, a layer keeps its number.
            score = likeness(layer, long[number]) + (0.5 / len(short) if number == own else 0)
            best[skipped] = before[0] + score, [*before[1], number]
    return max(best, key=lambda each: each[0])[1]


def _sample(data: Data) -> Array | None:
    module = leaf_module(data)
    value = (data.read and data.read()) if module is None else next(module.parameters(), None)
    source = open_operand(value)
    if source is None or source.unavailable or source.metadata.kind != "float" or not source.shape:
        return None
    *outer, last = source.shape
    block = (*(slice(0, min(size, 1)) for size in outer), slice(0, min(last, _SAMPLE)))
    return source.read(block).astype(np.float64).ravel()


def _are_alike(ours: Array | None, theirs: Array | None) -> bool:
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return False
    with np.errstate(all="ignore"):
        return bool(np.linalg.norm(ours - theirs) <= _ALIKE * np.linalg.norm(theirs))
