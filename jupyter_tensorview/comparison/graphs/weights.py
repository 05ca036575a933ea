"""Pairs the weights, constants and leaf modules of two graphs, and sums up their verdicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from ...graphs.model import Graph, Origin, Path, Weight
from ...graphs.paths import WeightPaths
from ...tensors.source import Index
from ..tolerance import GivenTolerance
from ..verdict import ItemVerdict, Verdict, overall
from .data import CONSTANT, Data, DataVerdict, judge_data, leaf_module, name_of


class DataPair(NamedTuple):
    actual: Data
    expected: Data
    #: A node that reads it.
    reader: Origin = Origin()


@dataclass(frozen=True)
class WeightsDiff:
    #: How many pairs of weights were read, and how many tensors are equal only within a tolerance.
    compared: int = 0
    close: int = 0
    changed: tuple[DataVerdict, ...] = ()
    not_compared: tuple[DataVerdict, ...] = ()
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    #: The largest difference of any two tensors: its size, the path and the index.
    largest_error: tuple[float, str, Index] | None = None

    @property
    def verdict(self) -> Verdict:
        if self.changed or self.added or self.removed:
            return Verdict.MISMATCH
        return Verdict.INCOMPLETE if self.not_compared else Verdict.MATCH


class DataComparer:
    """Reads each pair once. Tensors must be equal unless a tolerance is given."""

    def __init__(self, given: GivenTolerance) -> None:
        self.compare = cache(partial(judge_data, given=given))

    def verdict(self, actual: Data, expected: Data) -> Verdict:
        return overall(each.verdict for each in self.compare(actual, expected))

    def weights(self, actual: Graph, expected: Graph, read: Sequence[DataPair]) -> WeightsDiff:
        """`read` has the data that pairs by its use. All other weights pair by their paths."""
        pairs = {pair[:2]: pair.reader for pair in reversed(read)}
        ours, theirs = (
            _unpaired(graph, [pair[side] for pair in pairs])
            for side, graph in enumerate((actual, expected))
        )
        modules = _paired_modules(read) if len(actual.objects) <= 1 else {}
        unread = []
        for path in sorted(ours, key=lambda path: path[:-1] not in modules):
            renamed = (*modules.get(path[:-1], path[:-1]), path[-1])
            counterpart = renamed if renamed in theirs else path
            if counterpart in theirs:
                unread.append(((ours.pop(path), theirs.pop(counterpart)), Origin()))
        verdicts = [
            _named_by_reader(each, reader)
            for pair, reader in (*reversed(pairs.items()), *unread)
            for each in self.compare(*pair)
        ]
        errors = [
            (v.largest_error[0], v.path, v.largest_error[1]) for v in verdicts if v.largest_error
        ]
        return WeightsDiff(
            sum(v.kind == "weight" and v.verdict is not Verdict.INCOMPLETE for v in verdicts),
            sum(bool(v.verdict and v.largest_error) for v in verdicts),
            tuple(v for v in verdicts if v.verdict is Verdict.MISMATCH),
            tuple(v for v in verdicts if v.verdict is Verdict.INCOMPLETE),
            tuple(name for weight in ours.values() for name in _tensor_names(weight)),
            tuple(name for weight in theirs.values() for name in _tensor_names(weight)),
            max(errors, default=None),
        )


def unlike_sharing(pairs: Sequence[DataPair], constants: bool) -> Iterator[ItemVerdict]:
    """One tensor is not two equal ones: a write or a training step tells them apart."""
    held = {
        data: data.read()
        for pair in pairs
        for data in pair[:2]
        if data.read and (isinstance(data, Weight) or constants)
    }
    identity = {
        data: id(value) if hasattr(value, "shape") or leaf_module(data) is not None else data
        for data, value in held.items()
    }
    for side, name in enumerate(("actual", "expected")):
        partners: dict[object, Data] = {}
        for pair in dict.fromkeys(each[:2] for each in pairs):
            one, other = pair[side], pair[1 - side]
            if one in identity and other in identity:
                first = partners.setdefault(identity[one], other)
                if identity[first] != identity[other]:
                    path = f"{name_of(first)} and {name_of(other)}"
                    yield ItemVerdict(path, Verdict.MISMATCH, f"shared only in {name}")


def _unpaired(graph: Graph, paired: Sequence[Data]) -> dict[Path, Weight]:
    """The weights that are neither among `paired` nor inside a leaf module."""
    taken = {each.path for each in paired if isinstance(each, Weight)}
    leaves = WeightPaths(each.path for each in graph.weights if leaf_module(each) is not None)
    free = (weight for weight in graph.weights if weight.path not in taken)
    return {weight.path: weight for weight in free if not leaves.covers(weight.path[:-1])}


def _paired_modules(pairs: Sequence[DataPair]) -> dict[Path, Path]:
    """A weight that nothing reads, as a batch norm's counter, goes with those beside it."""
    weights = ((a, b) for a, b, _ in pairs if isinstance(a, Weight) and isinstance(b, Weight))
    return {a.path[:-1]: b.path[:-1] for a, b in weights if a.path[:-1] and leaf_module(a) is None}


def _tensor_names(weight: Weight) -> list[str]:
    """Its own name or, for a leaf module, those of its parameters and buffers."""
    module, prefix = leaf_module(weight), name_of(weight)
    if module is None:
        return [prefix]
    return [name for name, _ in (*module.named_parameters(prefix), *module.named_buffers(prefix))]


def _named_by_reader(verdict: DataVerdict, reader: Origin) -> DataVerdict:
    """A constant has no name of its own."""
    if not verdict.path.startswith(CONSTANT):
        return verdict
    op = f" of {reader.op}" if reader.op else ""
    module = f" in {reader.scope[-1].path}" if reader.scope else ""
    path = f"{verdict.path}{op}{module}"
    return replace(verdict, path=path, expected_path=path)
