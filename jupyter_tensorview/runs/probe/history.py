"""A bounded list of the ops that ran, and the choice of those to show.

A long loop leaves its first iterations, its last ops, and a gap that counts the rest.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ...graphs.model import Scope
from ..events import EventConsumer, OpCall, OpEvent, ValueState, shared_depth

#: How many times one op of one line of one module is kept.
MOST_ITERATIONS = 8
#: Past this many ops, only those around a problem and at the end are kept.
MOST_OPS = 10_000
#: How many ops are kept before and after a problem, and at the end of a loop.
CONTEXT = 12
#: A gap takes a line too, so fewer ops than this are shown and not left out.
_SHORTEST_GAP = 3


@dataclass(slots=True, eq=False)
class RecordedOp:
    """An `OpEvent` without its tensors."""

    index: int
    call: OpCall
    inputs: Sequence[ValueState]
    outputs: Sequence[ValueState]

    @property
    def folds(self) -> tuple[Scope, ...]:
        return self.call.site.folds


@dataclass(slots=True, eq=False)
class OmittedOps:
    """Consecutive ops that are left out, from `index` on. `folds` encloses them all."""

    index: int
    folds: tuple[Scope, ...]
    ops: Counter[str] = field(default_factory=Counter)

    def absorb(self, entry: HistoryEntry) -> None:
        self.folds = self.folds[: shared_depth(self.folds, entry.folds)]
        if isinstance(entry, OmittedOps):
            self.ops += entry.ops
        else:
            self.ops[entry.call.op] += 1


HistoryEntry = RecordedOp | OmittedOps


class OpHistory(EventConsumer):
    def __init__(self) -> None:
        self.op_count = 0
        self._entries: list[HistoryEntry] = []
        self._recent: deque[RecordedOp] = deque()
        self._iterations: Counter[object] = Counter()
        self._kept_until = -1

    def keep_around(self, index: int) -> None:
        """Keeps the op that is about to arrive, and its neighbours, even in a long loop."""
        self._kept_until = index + CONTEXT

    def on_op(self, event: OpEvent) -> None:
        inputs = [operand.state for operand in event.inputs]
        op = RecordedOp(event.index, event.call, inputs, [each.state for each in event.outputs])
        if op.call.kind == "update" and op.outputs[0].value is inputs[0].value:
            return
        self.op_count += 1
        self._recent.append(op)
        if self._is_early_iteration(op) or op.index <= self._kept_until:
            self._entries += self._recent
            self._recent.clear()
        elif len(self._recent) > CONTEXT:
            _leave_out(self._recent.popleft(), self._entries)

    def on_failure(self, event: OpEvent) -> None:
        self.keep_around(event.index)
        self.on_op(event)

    def select(self, focus: Collection[int], most: int) -> list[HistoryEntry]:
        """About `most` entries: those nearest to the ops in `focus`, and each module's last."""
        entries = [*self._entries, *self._recent]
        if len(entries) <= most:
            return entries
        kept = _places_to_show(entries, focus, most)
        chosen: list[HistoryEntry] = []
        for place, entry in enumerate(entries):
            if place in kept and isinstance(entry, RecordedOp):
                chosen.append(entry)
            else:
                _leave_out(entry, chosen)
        return chosen

    def _is_early_iteration(self, op: RecordedOp) -> bool:
        if len(self._entries) >= MOST_OPS:
            return False
        site = op.call.site
        key = op.call.op, site.module, site.forward, site.location
        self._iterations[key] += 1
        return self._iterations[key] <= MOST_ITERATIONS


def _leave_out(entry: HistoryEntry, entries: list[HistoryEntry]) -> None:
    """Adds an entry to the gap at the end of `entries`, or to a new one."""
    gap = entries[-1] if entries else None
    if not isinstance(gap, OmittedOps):
        gap = OmittedOps(entry.index, entry.folds)
        entries.append(gap)
    gap.absorb(entry)


def _places_to_show(entries: Sequence[HistoryEntry], focus: Collection[int], most: int) -> set[int]:
    marks = [place for place, entry in enumerate(entries) if entry.index in focus]
    kept = {0, len(entries) - 1, *marks}
    distances = [min(abs(place - mark) for mark in marks or [0]) for place in range(len(entries))]
    # An output that stands alone brings a gap with it, and so counts twice.
    outputs = _module_outputs(entries, most // 4)
    kept.update(outputs)
    room = max(most - 2 * len(outputs) - CONTEXT, CONTEXT)
    kept.update(sorted(range(len(entries)), key=distances.__getitem__)[:room])
    kept.update(range(len(entries))[-CONTEXT:])
    for before, after in pairwise(sorted(kept)):
        if after - before <= _SHORTEST_GAP:
            kept.update(range(before, after))
    return kept


def _module_outputs(entries: Sequence[HistoryEntry], most: int) -> list[int]:
    """The places of the last ops of modules, for as many outer levels as fit in `most`."""
    levels: dict[int, list[int]] = {}
    for place, (entry, following) in enumerate(pairwise(entries)):
        shared = shared_depth(entry.folds, following.folds)
        if shared < len(entry.folds):
            levels.setdefault(shared, []).append(place)
    places: list[int] = []
    for level in sorted(levels):
        if len(places) + len(levels[level]) > most:
            break
        places += levels[level]
    return places
