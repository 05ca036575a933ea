"""Sends a kept run through the consumers of op events again, to list its program or its NaNs."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...graphs.model import Apply, Expr, Global, Type, Value
from ...tensors.readers.numpy import NumpySource, describe
from ...tensors.scan.statistics import Statistics
from ...tensors.source import Array, Source
from ..events import (
    BoundaryEvent,
    BoundaryRole,
    EventStream,
    ExternalTensor,
    OpCall,
    Operand,
    ValueState,
)
from ..facts import CallFacts
from ..measure import NotRead, measure
from .model import KeptModuleCall, KeptOp, KeptRun

_CLASSES = {"torch": "Tensor", "jax": "Array"}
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
            type_name=_CLASSES.get(framework, metadata.type_name),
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

    def numbers(self) -> dict[ValueState, int]:
        """The index in the run's values of each state that was emitted."""
        return {state: number for number, state in self._states.items()}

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
    """The real call is stored as text, which a listing takes from the run itself."""
    return Apply(Global(op.name), tuple(operands))
