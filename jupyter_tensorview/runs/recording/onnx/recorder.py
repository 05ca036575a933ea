"""Runs an ONNX graph as the Python that it prints as, one node at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
import onnx

from ....collections.leaves import Named
from ....graphs.loading import load
from ....graphs.model import Apply, Expr, Function, Graph, Op, Operator, Weight
from ....graphs.printer import print_graph
from ....graphs.readers.onnx.graph import read_graph
from ....graphs.walk import subexpressions
from ....tensors.readers.onnx import is_stored
from ...events import CallSite, EventStream, OpCall, Operand, ValueState, non_finite_among
from ...facts import CallFacts, Precision
from ...layers.flops.onnx import count_flops
from ..arrays import ArrayStates
from ..calls import OnnxModel, Recorder, UserCall, call_through, contained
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
        given = user_call.function
        model = given if isinstance(given, OnnxModel) else OnnxModel(given)
        self._arrays, self._instrument = ArrayStates(), Instrumenter(self)
        self._session, graph = model.session, _graph_of(model)
        if graph is None:
            self.dialect, self.title, self.sees_ops = "ONNX", "InferenceSession", False
            names = [each.name for each in model.session.get_inputs()]
            self._program: Any = lambda **feeds: None
        else:
            self.dialect, self.title = graph.dialect, graph.title or graph.entry.name
            names = [parameter.value.hint for parameter in graph.entry.parameters]
            self._program = load(print_graph(self._instrument.graph(graph), inline=False))
        self._feeds = feeds_of(names, user_call)
        if model.session:
            self.skipped_compiler, self.may_fail_op_by_op = "onnxruntime", True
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

    def call_compiled(self) -> tuple[Any, Sequence[Named]]:
        return call_through(self._session.run, (None, self._feeds), {}), ()

    def describe(self, facts: CallFacts) -> None:
        facts.sees_ops = facts.sees_ops and self.sees_ops
        if self._session and "CUDAExecutionProvider" in self._session.get_providers():
            options = self._session.get_provider_options()["CUDAExecutionProvider"]
            product = "float32" if options.get("use_tf32") == "0" else "tf32"
            facts.precision = Precision(("cuda",), "", product, product)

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
        # Spelled now, since the op's own expression holds the model's weights.
        expr = _spell(op.expr, spelled)
        call = OpCall(op.origin.op or "copy", site, lambda: expr, literals)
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


def _graph_of(model: OnnxModel) -> Graph | None:
    proto = model.proto
    if isinstance(proto, bytes):
        is_runtime_format = proto[4:8] == b"ORTM"
        proto = None if is_runtime_format else onnx.load_model_from_string(proto)
    if not model.external:
        return None if proto is None else read_graph(proto)
    inline = {each.name for each in proto.graph.initializer if is_stored(each)}
    return read_graph(
        proto, {n: np.asarray(x) for n, x in model.external.items() if n not in inline}
    )


def _is_array(data: object) -> bool:
    return isinstance(data, np.ndarray | np.generic)


def feeds_of(names: Sequence[str], user_call: UserCall) -> dict[str, Any]:
    """The inputs by position, by keyword, or in one dict as onnxruntime takes them."""
    args, feeds = user_call.args, dict(user_call.kwargs)
    if len(args) == 1 and isinstance(args[0], Mapping) and args[0].keys() <= set(names):
        feeds, args = {**args[0], **feeds}, ()
    if len(args) > len(names) or not feeds.keys() <= set(names[len(args) :]):
        raise TypeError(f"this ONNX graph takes the inputs {', '.join(names) or '(none)'}")
    feeds = {**dict(zip(names, args, strict=False)), **feeds}
    return {name: _as_array(value) for name, value in feeds.items()}


def _as_array(value: Any) -> Any:
    value = value.detach().cpu() if hasattr(value, "detach") else value
    return np.asarray(value) if hasattr(value, "__array__") else value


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
