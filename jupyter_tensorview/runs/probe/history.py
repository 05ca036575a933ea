"""The ops that ran, in order. A very long run leaves gaps that count their ops."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ...graphs.model import Scope
from ..events import EventConsumer, ModuleEvent, OpCall, OpEvent, ValueState, shared_depth
from ..layers.model import Nesting, without_recursion

#: Up to this many entries, every op is kept. Each takes about 3 kB.
KEPT_IN_FULL = 10_000
#: After that, how many times one op of one line of one module is kept.
MOST_ITERATIONS = 8
#: Past this many entries, only the ops around a problem and at the end are kept.
MOST_OPS = 50_000
#: How many ops are kept before and after a problem, and at the end of a loop.
CONTEXT = 12

#: While the run goes on it is a `ValueState`, which may lead to a tensor; afterwards a `RunValue`.
Held = TypeVar("Held")


@dataclass(slots=True, eq=False)
class RecordedOp(Generic[Held]):
    """An `OpEvent` without its tensors."""

    index: int
    call: OpCall
    inputs: Sequence[Held]
    outputs: Sequence[Held]

    @property
    def nesting(self) -> Nesting:
        return self.call.site.scope


@dataclass(slots=True, eq=False)
class ModuleReturn(Generic[Held]):
    """A call of a module, as its caller sees it."""

    nesting: Nesting
    module: Scope
    #: Its first output, if it has one.
    outputs: Sequence[Held]


@dataclass(slots=True, eq=False)
class OmittedOps:
    """Consecutive ops that were not kept. `nesting` encloses them all."""

    nesting: Nesting
    ops: Counter[str] = field(default_factory=Counter)


HistoryEntry = RecordedOp[Held] | ModuleReturn[Held] | OmittedOps


class OpHistory(EventConsumer):
    def __init__(self, keeps_all: bool) -> None:
        self.op_count = 0
        self._keeps_all = keeps_all
        self._entries: list[HistoryEntry[ValueState]] = []
        self._recent: deque[RecordedOp[ValueState]] = deque()
        self._iterations: Counter[object] = Counter()
        self._kept_until = -1

    @property
    def entries(self) -> list[HistoryEntry[ValueState]]:
        return [*self._entries, *self._recent]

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
        if self._has_room_for(op) or op.index <= self._kept_until:
            self._entries += self._recent
            self._recent.clear()
        elif len(self._recent) > CONTEXT:
            self._leave_out(self._recent.popleft())

    def on_failure(self, event: OpEvent) -> None:
        self.keep_around(event.index)
        self.on_op(event)

    def on_module(self, event: ModuleEvent) -> None:
        if not self._recent and (self._keeps_all or len(self._entries) < MOST_OPS):
            outputs = [state for _, state in event.outputs[:1]]
            self._entries.append(
                ModuleReturn(without_recursion(event.parents), event.scope, outputs)
            )

    def _has_room_for(self, op: RecordedOp[ValueState]) -> bool:
        if self._keeps_all or len(self._entries) < min(KEPT_IN_FULL, MOST_OPS):
            return True
        if len(self._entries) >= MOST_OPS:
            return False
        site = op.call.site
        key = op.call.op, site.module, site.forward, site.location
        self._iterations[key] += 1
        return self._iterations[key] <= MOST_ITERATIONS

    def _leave_out(self, op: RecordedOp[ValueState]) -> None:
        gap = self._entries[-1] if self._entries else None
        if not isinstance(gap, OmittedOps):
            gap = OmittedOps(op.nesting)
            self._entries.append(gap)
        gap.nesting = gap.nesting[: shared_depth(gap.nesting, op.nesting)]
        gap.ops[op.call.op] += 1
