"""Runs an ONNX graph as the Python that it prints as, one node at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...adapters.onnx.graph import read_graph
from ...graphs.loading import load
from ...graphs.model import Apply, Expr, Function, Global, Op, Operator, Weight
from ...graphs.printer import print_graph
from ...graphs.walk import subexpressions
from ...runs.journal import Journal
from ...runs.records import CallSite, OpCall, Operand, ValueState, flaws_among
from ..arrays import Arrays
from ..calls import UserCall, call_through, leaves
from ..recorder import Recorder
from .instrument import Data, Instrument, operands_of, rewritten


def open_recorder(journal: Journal, request: UserCall) -> Recorder:
    return _OnnxRecorder(journal, request)


@dataclass(frozen=True)
class _Running:
    op: Op
    call: OpCall
    operands: Sequence[Operand]


class _OnnxRecorder(Recorder):
    def __init__(self, journal: Journal, request: UserCall) -> None:
        super().__init__(journal, request)
        if request.backward:
            raise ValueError("backward=True is for torch and jax: an ONNX graph has no gradient")
        graph = read_graph(request.function)
        self.dialect, self.title = graph.dialect, graph.title or graph.entry.name
        self._feeds = _feeds(
            [parameter.value.hint for parameter in graph.entry.parameters], request
        )
        self._arrays, self._instrument = Arrays(), Instrument(self)
        self._program = load(print_graph(self._instrument.graph(graph), inline=False))
        #: The op that is running, after the calls of functions that it is in.
        self._running: list[_Running] = []

    def arguments(self) -> Sequence[ValueState]:
        given = [pair for pair in leaves([*self._feeds.items()]) if _is_array(pair[1])]
        for name, array in given:
            self._arrays.name(array, "argument", name)
        return [*dict.fromkeys(self._arrays.find(array) for _, array in given)]

    def datum_of(self, tensor: object) -> ValueState | None:
        return self._arrays.known(tensor)

    def watching(self) -> AbstractContextManager[object]:
        return np.errstate(all="ignore")

    def call(self) -> Any:
        return call_through(self._program, (), self._feeds)

    def before(self, number: int, *given: Any) -> None:
        op = self._instrument.ops[number]
        operands, spelled = [], {}
        for operand, data in zip(operands_of(op.expr), given, strict=True):
            if isinstance(operand, Weight):
                name = ".".join(map(str, operand.path))
                self._arrays.name(data, "weight", name, name.rpartition(".")[0])
            arrays = [*filter(_is_array, data if isinstance(data, list) else [data])]
            found = [Operand(self._arrays.find(x), x, _position(operand, op.expr)) for x in arrays]
            values = [each.datum.value for each in found]
            plain = data if isinstance(data, bool | int | float | str | None) else ...
            spelled[operand] = values if isinstance(data, list) else values[0] if values else plain
            operands += found
        outer = self._running[-1].call.site if self._running else CallSite()
        site = CallSite(op.origin.scope or outer.scope, op.origin.location or outer.location)
        literals = flaws_among(subexpressions([op.expr]))
        call = OpCall(op.origin.op or "copy", site, partial(_spell, op.expr, spelled), literals)
        self._running.append(_Running(op, call, operands))

    def after(self, number: int, *results: Any) -> None:
        running = self._running.pop()
        if isinstance(running.op.expr, Apply) and isinstance(running.op.expr.function, Function):
            return
        outputs = [
            Operand(self._arrays.define(array, value.hint), array)
            for value, data in zip(running.op.outputs, results, strict=True)
            for array in (data if isinstance(data, list) else [data])
            if _is_array(array) and not any(array is each.tensor for each in running.operands)
        ]
        if outputs:
            self.journal.record(running.call, running.operands, outputs)

    def explain(self, error: Exception) -> None:
        if self._running:
            self.journal.fail(self._running[-1].call, self._running[-1].operands)
        else:
            self.journal.fail(OpCall("", CallSite(), lambda: Apply(Global("raised_with"))), ())

    def close(self) -> None:
        self._arrays.close()


def _is_array(data: object) -> bool:
    return isinstance(data, np.ndarray | np.generic)


def _feeds(names: Sequence[str], request: UserCall) -> dict[str, Any]:
    """The inputs by position, by keyword, or in one dict as onnxruntime takes them."""
    args, feeds = request.args, dict(request.kwargs)
    if len(args) == 1 and isinstance(args[0], Mapping) and args[0].keys() <= set(names):
        feeds, args = {**args[0], **feeds}, ()
    if len(args) > len(names) or not feeds.keys() <= set(names[len(args) :]):
        raise TypeError(f"this ONNX graph takes the inputs {', '.join(names) or '(none)'}")
    feeds = {**dict(zip(names, args, strict=False)), **feeds}
    return {name: np.asarray(x) if hasattr(x, "__array__") else x for name, x in feeds.items()}


def _position(operand: Data, expr: Expr) -> int:
    parts = (
        expr.args
        if isinstance(expr, Apply)
        else expr.operands
        if isinstance(expr, Operator)
        else ()
    )
    return next((n for n, part in enumerate(parts) if operand in operands_of(part)), 0)


def _spell(expr: Expr, spelled: Mapping[Data, Expr]) -> Expr:
    return rewritten(expr, lambda atom: spelled[atom] if isinstance(atom, Data) else atom)
