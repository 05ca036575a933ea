"""Runs an ONNX graph as the Python that it prints as, one node at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from ....graphs.loading import load
from ....graphs.model import Apply, Expr, Function, Op, Operator, Weight
from ....graphs.printer import print_graph
from ....graphs.readers.onnx.graph import read_graph
from ....graphs.walk import subexpressions
from ...events import CallSite, EventStream, OpCall, Operand, ValueState, non_finite_among
from ...layers.flops.onnx import count_flops
from ..arrays import ArrayStates
from ..calls import Recorder, UserCall, call_through, contained
from .instrument import GraphOperand, Instrumenter, operands_of, rewritten


@dataclass(frozen=True)
class _RunningOp:
    op: Op
    call: OpCall
    operands: Sequence[Operand]
    #: The value of each of the expression's operands.
    given: Mapping[GraphOperand, Any]
    started: float


class OnnxRecorder(Recorder):
    def __init__(self, events: EventStream, user_call: UserCall) -> None:
        super().__init__(events, user_call)
        if user_call.backward:
            raise ValueError("backward=True is for torch and jax: an ONNX graph has no gradient")
        graph = read_graph(user_call.function)
        self.dialect, self.title = graph.dialect, graph.title or graph.entry.name
        self._feeds = _feeds(
            [parameter.value.hint for parameter in graph.entry.parameters], user_call
        )
        self._arrays, self._instrument = ArrayStates(), Instrumenter(self)
        self._program = load(print_graph(self._instrument.graph(graph), inline=False))
        #: The op that is running, after the calls of functions that it is in.
        self._running: list[_RunningOp] = []
        self.arguments = [pair for pair in contained([*self._feeds.items()]) if _is_array(pair[1])]
        for name, array in self.arguments:
            self._arrays.register(array, "argument", name)

    def states_of(self, tensors: Sequence[object]) -> list[ValueState | None]:
        return [self._arrays.known(tensor) for tensor in tensors]

    def watching(self) -> AbstractContextManager[object]:
        return np.errstate(all="ignore")

    def call(self) -> Any:
        return call_through(self._program, (), self._feeds)

    def before(self, number: int, *given: Any) -> None:
        op = self._instrument.ops[number]
        operands, spelled = [], {}
        by_operand = dict(zip(operands_of(op.expr), given, strict=True))
        for operand, data in by_operand.items():
            if isinstance(operand, Weight):
                name = ".".join(map(str, operand.path))
                self._arrays.register(data, "weight", name, name.rpartition(".")[0])
            arrays = [*filter(_is_array, data if isinstance(data, list) else [data])]
            found = [Operand(self._arrays.find(x), x, _position(operand, op.expr)) for x in arrays]
            values = [each.state.value for each in found]
            plain = data if isinstance(data, bool | int | float | str | None) else ...
            spelled[operand] = values if isinstance(data, list) else values[0] if values else plain
            operands += found
        outer = self._running[-1].call.site if self._running else CallSite()
        site = CallSite(op.origin.scope or outer.scope, op.origin.location or outer.location)
        site = replace(site, code_position=(outer.code_position, number))
        literals = non_finite_among(subexpressions([op.expr]))
        call = OpCall(op.origin.op or "copy", site, partial(_spell, op.expr, spelled), literals)
        self._running.append(_RunningOp(op, call, operands, by_operand, perf_counter()))

    def after(self, number: int, *results: Any) -> None:
        running = self._running.pop()
        running.call.seconds = perf_counter() - running.started
        if isinstance(running.op.expr, Apply) and isinstance(running.op.expr.function, Function):
            return
        outputs = [
            Operand(self._arrays.define(array, value.hint), array)
            for value, data in zip(running.op.outputs, results, strict=True)
            for array in (data if isinstance(data, list) else [data])
            if _is_array(array) and not any(array is each.tensor for each in running.operands)
        ]
        if outputs:
            running.call.flops = count_flops(running.op, running.given, results)
            self.events.record(running.call, running.operands, outputs)

    def report_failure(self, error: Exception) -> None:
        if self._running:
            self.events.fail(self._running[-1].call, self._running[-1].operands)
        else:
            super().report_failure(error)

    def close(self) -> None:
        self._arrays.close()


def _is_array(data: object) -> bool:
    return isinstance(data, np.ndarray | np.generic)


def _feeds(names: Sequence[str], user_call: UserCall) -> dict[str, Any]:
    """The inputs by position, by keyword, or in one dict as onnxruntime takes them."""
    args, feeds = user_call.args, dict(user_call.kwargs)
    if len(args) == 1 and isinstance(args[0], Mapping) and args[0].keys() <= set(names):
        feeds, args = {**args[0], **feeds}, ()
    if len(args) > len(names) or not feeds.keys() <= set(names[len(args) :]):
        raise TypeError(f"this ONNX graph takes the inputs {', '.join(names) or '(none)'}")
    feeds = {**dict(zip(names, args, strict=False)), **feeds}
    return {name: np.asarray(x) if hasattr(x, "__array__") else x for name, x in feeds.items()}


def _position(operand: GraphOperand, expr: Expr) -> int:
    parts = (
        expr.args
        if isinstance(expr, Apply)
        else expr.operands
        if isinstance(expr, Operator)
        else ()
    )
    return next((n for n, part in enumerate(parts) if operand in operands_of(part)), 0)


def _spell(expr: Expr, spelled: Mapping[GraphOperand, Expr]) -> Expr:
    return rewritten(expr, lambda atom: spelled[atom] if isinstance(atom, GraphOperand) else atom)
