"""Sends a kept run through the consumers of op events again, to list its program or its NaNs."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...graphs.model import Apply, Expr, Global, Type, Value
from ...graphs.snapshot import GraphSnapshot
from ...tensors.readers.numpy import NumpySource, describe
from ...tensors.scan.statistics import Statistics
from ...tensors.source import Array, Source
from ..events import (
    BoundaryEvent,
    BoundaryRole,
    EventConsumer,
    EventStream,
    ExternalTensor,
    OpCall,
    Operand,
    OpEvent,
    ValueState,
)
from ..facts import CallFacts
from ..measure import NotRead, measure
from ..probe.history import OmittedOps, OpHistory, RecordedOp
from ..probe.program import ProgramListing, clipped, list_program, short_label
from ..probe.snapshot import RunSnapshot
from .model import KeptModuleCall, KeptOp, KeptRun

#: A stored call is text. It is printed as a call of this name, and then put in its place.
_CALL = "\N{SECTION SIGN}"
_LONGEST_STATEMENT = 240
_TOO_LARGE = "it is a very large broadcast: open the tensor that it repeats"


def open_array(array: Array, dtype: str, framework: str) -> Source:
    """Stored values, under the dtype and framework that they had in the run."""
    metadata = describe(array)
    spelling = replace(metadata.spelling, suffixes=(f"dtype={dtype}",))
    label = f"{framework} {dtype}"
    return NumpySource(
        array,
        replace(
            metadata,
            framework=framework,
            dtype=dtype,
            type_label=label,
            spelling=spelling,
            details=(),
            nbytes=None,
        ),
    )


def open_value(run: KeptRun, value: int) -> Source:
    kept = run.values[value]
    if not run.is_small_enough_to_copy(value):
        metadata = replace(describe(np.empty(0)), dtype=kept.dtype, shape=kept.shape)
        return Source(metadata, kept.contents if isinstance(kept.contents, str) else _TOO_LARGE)
    return open_array(run.array(value), kept.dtype, run.framework)


class Replay:
    def __init__(self, run: KeptRun, *, reads_values: bool) -> None:
        self._run, self._reads_values = run, reads_values
        self._states: dict[int, ValueState] = {}

    def emit(self, events: EventStream) -> CallFacts:
        run = self._run
        facts = CallFacts(
            run.title,
            run.dialect,
            error=run.error,
            modules=run.module_facts,
            precision=run.precision,
            compiled=run.compiled,
            sees_ops=run.sees_ops,
            seconds=run.seconds,
        )
        returns = deque(run.module_calls)
        facts.arguments = [*dict.fromkeys(self._cross("argument", run.arguments, events))]
        for index, op in enumerate(run.ops):
            self._end_modules(returns, index, events)
            inputs = [
                replace(self._operand(value), position=position, use=use)
                for value, (position, use) in zip(op.inputs, op.uses, strict=True)
            ]
            spell = partial(_stand_in, op, [operand.state.value for operand in inputs])
            call = OpCall(
                op.name, op.site, spell, op.literals, op.kind, op.has_scratch, op.autograd_node
            )
            call.seconds, call.flops = op.seconds, op.flops
            if run.ends_in_failure and index == len(run.ops) - 1:
                events.fail(call, inputs)
            else:
                source = inputs[0].state if inputs and op.kind != "compute" else None
                events.record(call, inputs, [self._operand(v, op, source) for v in op.outputs])
        self._end_modules(returns, len(run.ops), events)
        if not run.error:
            events.call_returned()
        returned = run.returned()
        facts.results = self._cross("output", returned, events)
        held = sorted({*run.outputs} - {*returned})
        self._cross("state", [(f"output{path}", value) for path, value in held], events)
        gradients = self._cross("gradient", run.gradients, events)
        facts.gradients = [*zip((name for name, _ in run.gradients), gradients, strict=True)]
        self._cross("state", run.changes, events)
        return facts

    def values_of(self, listing: ProgramListing) -> list[int | None]:
        """For each symbol of the listing, an index of the run's values."""
        numbers = {state: number for number, state in self._states.items()}
        return [numbers.get(state) for state in listing.states]

    def with_code(self, graph: GraphSnapshot, listing: ProgramListing) -> GraphSnapshot:
        """The listing's graph, with each op's stored call in place of its stand-in."""
        statements = list(graph.statements)
        for number, entry in enumerate(listing.entries, 1):
            if isinstance(entry, RecordedOp):
                values = [state.value for state in entry.inputs]
                code = self._run.ops[entry.index].code
                call = "".join(
                    piece if isinstance(piece, str) else listing.name_of(values[piece], number)
                    for piece in code
                )
                target = statements[number].text.partition(_CALL)[0]
                text = clipped(target + call, _LONGEST_STATEMENT)
                statements[number] = replace(statements[number], text=text)
        return replace(graph, statements=tuple(statements))

    def _end_modules(self, returns: deque[KeptModuleCall], index: int, events: EventStream) -> None:
        """Emits the module calls that returned before the op of this index."""
        while returns and returns[0].stop <= index:
            call = returns.popleft()
            outputs = [(path, self._operand(value)) for path, value in call.outputs]
            events.module_returned(call.scope, outputs, call.seconds, call.parents)

    def _cross(
        self,
        role: BoundaryRole,
        named: Sequence[tuple[str, int]],
        events: EventStream,
    ) -> list[ValueState]:
        for name, value in named:
            events.boundary(BoundaryEvent(role, name, self._operand(value)))
        return [self._states[value] for _, value in named]

    def _operand(
        self, number: int, op: KeptOp | None = None, source: ValueState | None = None
    ) -> Operand:
        """`source` is the state of which it is a view or an update."""
        kept = self._run.values[number]
        is_read = self._reads_values and self._run.is_small_enough_to_copy(number)
        tensor: Callable[[], object] = partial(self._run.array, number) if is_read else lambda: None
        if number not in self._states:
            is_update = source is not None and op is not None and op.kind == "update"
            value = (
                source.value
                if source and is_update
                else Value(kept.name, Type(kept.dtype, kept.shape))
            )
            external = source.external if source else None
            if kept.role:
                external = ExternalTensor(kept.role, kept.name, kept.module, tensor, value=value)
            self._states[number] = ValueState(value, self._statistics(number), external)
        return Operand(self._states[number], tensor())

    def _statistics(self, number: int) -> Statistics:
        return measure(open_value(self._run, number)) if self._reads_values else NotRead()


def _stand_in(op: KeptOp, operands: Sequence[Value]) -> Expr:
    """As long as the real call, since a listing is cut to a size."""
    padding = "_" * sum(len(ascii(piece)) for piece in op.code if isinstance(piece, str))
    return Apply(Global(_CALL + padding), tuple(operands[n] for n in op.code if isinstance(n, int)))


def list_ops(
    run: KeptRun, focus: int | None
) -> tuple[RunSnapshot, ProgramListing, list[int | None]]:
    """A snapshot that has only the program, opened at the op `focus`. It reads no value."""
    history, replay = OpHistory(), Replay(run, reads_values=False)
    facts = replay.emit(EventStream([_Focus(history, focus), history]))
    listing = list_program(history, facts, () if focus is None else {focus})
    graph = listing.opened_at(() if focus is None else {listing.statement_of(focus)})
    gaps = tuple(
        (number, tuple((short_label(op), times) for op, times in entry.ops.most_common(3)))
        for number, entry in enumerate(listing.entries, 1)
        if isinstance(entry, OmittedOps)
    )
    snapshot = RunSnapshot(replay.with_code(graph, listing), (), (), (), gaps=gaps)
    return snapshot, listing, replay.values_of(listing)


class _Focus(EventConsumer):
    """Has the history keep one op, even if it is deep in a loop."""

    def __init__(self, history: OpHistory, index: int | None) -> None:
        self._history, self._index = history, index

    def on_op(self, event: OpEvent) -> None:
        if event.index == self._index:
            self._history.keep_around(event.index)
