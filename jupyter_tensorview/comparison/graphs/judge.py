"""Gives the verdict on two graphs. Nothing here searches or guesses.

They match if their canonical forms are equal, if each node reads equal data on both sides, and if
all else that they hold is equal too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...graphs.model import Constant, Graph, Origin
from ..judge import judge
from ..verdict import ItemVerdict, Verdict, overall
from .canonical import CanonicalForm
from .weights import DataComparer, DataPair, WeightsDiff, unlike_sharing


@dataclass(frozen=True)
class JudgedGraphs:
    #: Where the programs first part, if they do. Their data is then not compared.
    parts_at: Origin | None
    weights: WeightsDiff
    #: What is neither a statement nor data, and differs or was not compared.
    others: tuple[ItemVerdict, ...]

    @property
    def verdict(self) -> Verdict:
        if self.parts_at:
            return Verdict.MISMATCH
        return overall([self.weights.verdict, *(each.verdict for each in self.others)])


def judge_graphs(actual: Graph, expected: Graph, comparer: DataComparer) -> JudgedGraphs:
    ours, theirs = CanonicalForm(actual), CanonicalForm(expected)
    others = [*_settings(actual, expected), *_moved_parameters(actual, expected)]
    if ours.tokens != theirs.tokens:
        places = zip(ours.tokens, theirs.tokens, ours.origins, strict=False)
        parts_at = next((origin for one, other, origin in places if one != other), Origin())
        return JudgedGraphs(parts_at, WeightsDiff(), tuple(others))
    pairs = [
        DataPair(one, other, origin)
        for (one, origin), (other, _) in zip(ours.reads, theirs.reads, strict=True)
    ]
    others += _derivatives(actual, expected, comparer)
    # ONNX writes to nothing, and its exporters store equal weights once.
    if not actual.synthetic_self:
        others += unlike_sharing(pairs, constants=ours.has_effects)
    others += [
        ItemVerdict(op.op, Verdict.INCOMPLETE, op.reason) for op in dict.fromkeys(ours.opaque)
    ]
    return JudgedGraphs(None, comparer.weights(actual, expected, pairs), tuple(others))


def _settings(actual: Graph, expected: Graph) -> Iterator[ItemVerdict]:
    for name in {**actual.settings, **expected.settings}:
        if name not in actual.settings or name not in expected.settings:
            side = "actual" if name in actual.settings else "expected"
            yield ItemVerdict(name, Verdict.MISMATCH, f"only in {side}")
        elif not isinstance(actual.settings[name], Constant):
            judged = judge(actual.settings[name], expected.settings[name], path=name)
            yield from (each for each in judged.items if not each.verdict)


def _derivatives(actual: Graph, expected: Graph, comparer: DataComparer) -> Iterator[ItemVerdict]:
    """The settings that are graphs of their own. Reading one traces the user's code."""
    for name, ours in actual.settings.items():
        theirs = expected.settings.get(name)
        if isinstance(ours, Constant) and isinstance(theirs, Constant):
            for each in comparer.compare(ours, theirs):
                yield from () if each.verdict else [ItemVerdict(name, each.verdict, each.reason)]


def _moved_parameters(actual: Graph, expected: Graph) -> Iterator[ItemVerdict]:
    """Parameters may be renamed. A name that both sides have must stay in its place."""
    ours, theirs = ([p.value.hint for p in graph.entry.parameters] for graph in (actual, expected))
    if any(name in theirs and theirs[at : at + 1] != [name] for at, name in enumerate(ours)):
        reason = f"{', '.join(ours):.200} against {', '.join(theirs):.200}"
        yield ItemVerdict("order of inputs", Verdict.MISMATCH, reason)
