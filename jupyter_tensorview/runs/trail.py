"""The steps that are remembered. A loop leaves its first rounds, its last ops and a gap."""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass, field

from ..graphs.model import Scope
from .records import RecordedOp

#: How often one op of one line of one module is remembered before it counts as a loop's.
MOST_ROUNDS = 8
#: Past this many remembered steps, only those around a fault and at the end are added.
MOST_STEPS = 10_000
#: How many steps are remembered before and after a fault, and at the end of a loop.
CONTEXT = 12


@dataclass(slots=True, eq=False)
class OmittedOps:
    """Steps that are left out, from `index` on. `folds` encloses them all."""

    index: int
    folds: tuple[Scope, ...]
    ops: Counter[str] = field(default_factory=Counter)

    def absorb(self, entry: RecordedOp | OmittedOps) -> None:
        self.folds = self.folds[: shared_depth(self.folds, folds_of(entry))]
        if isinstance(entry, OmittedOps):
            self.ops += entry.ops
        else:
            self.ops[entry.call.op] += 1


def folds_of(entry: RecordedOp | OmittedOps) -> tuple[Scope, ...]:
    return entry.folds if isinstance(entry, OmittedOps) else entry.call.site.folds


def shared_depth(first: tuple[Scope, ...], second: tuple[Scope, ...]) -> int:
    depth = min(len(first), len(second))
    while first[:depth] != second[:depth]:
        depth -= 1
    return depth


def leave_out(entry: RecordedOp | OmittedOps, entries: list[RecordedOp | OmittedOps]) -> None:
    """Adds an entry to the gap at the end of `entries`, or to a new one."""
    gap = entries[-1] if entries else None
    if not isinstance(gap, OmittedOps):
        gap = OmittedOps(entry.index, folds_of(entry))
        entries.append(gap)
    gap.absorb(entry)


class Trail:
    def __init__(self) -> None:
        self._entries: list[RecordedOp | OmittedOps] = []
        self._recent: deque[RecordedOp] = deque()
        self._rounds: Counter[object] = Counter()
        self._kept_until = -1

    def add(self, step: RecordedOp, *, pinned: bool) -> None:
        if pinned:
            self._kept_until = step.index + CONTEXT
        self._recent.append(step)
        if self._is_new(step) or step.index <= self._kept_until:
            self._entries += self._recent
            self._recent.clear()
        elif len(self._recent) > CONTEXT:
            leave_out(self._recent.popleft(), self._entries)

    def _is_new(self, step: RecordedOp) -> bool:
        if len(self._entries) >= MOST_STEPS:
            return False
        key = step.call.op, step.call.site
        self._rounds[key] += 1
        return self._rounds[key] <= MOST_ROUNDS

    def entries(self) -> list[RecordedOp | OmittedOps]:
        return [*self._entries, *self._recent]
