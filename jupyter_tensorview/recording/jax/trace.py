"""A trace with no tracers: it sees each primitive that is bound while it is the current one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...adapters.jax.compat.recording import primal_of, set_current_trace
from ...adapters.jax.jaxpr.library import opened
from ...adapters.jax.jaxpr.operands import call
from ...graphs.model import Apply, Expr, Global, Subscript
from ...runs.journal import Journal
from ...runs.records import OpCall, Operand, ValueState, flaws_among
from ..arrays import Arrays
from ..calls import call_through
from .control import RUNNERS, Params, bodies_of
from .sites import current_site, tagged, transforms
from .spelling import name_of, spell


def is_number(value: object) -> bool:
    return isinstance(value, bool | int | float | complex | np.generic | np.ndarray) and (
        np.ndim(value) == 0
    )


class Watcher(jax.core.Trace):
    """Hands everything on to `parent`: the trace that evaluates, or one that differentiates."""

    def __init__(
        self, parent: Any, journal: Journal, arrays: Arrays, hosted: Sequence[Any], exact: bool
    ) -> None:
        """`hosted` are the numpy arguments. If `exact`, compiled code gives the results."""
        super().__init__()
        self.parent, self._journal, self._arrays = parent, journal, arrays
        self._hosted, self._exact = hosted, exact

    def __getattr__(self, name: str) -> Any:
        return getattr(self.parent, name)

    def stage_value(self, value: Any) -> Any:
        return self._forward(self.parent.stage_value, value)

    def process_primitive(self, primitive: Any, args: Sequence[Any], params: Params) -> Any:
        run = partial(self._forward, self.parent.process_primitive, primitive, args, params)
        if bodies := bodies_of(primitive.name, params):
            exact, self._exact = self._exact, False
            try:
                results = RUNNERS[primitive.name](self, args, params)
            finally:
                self._exact = exact
            pure = not any(opened(body).effects for body in bodies)
            return self._adopt(run(), results, primitive.name) if exact and pure else results
        name = name_of(primitive, params)
        return self._record(name, args, run, partial(spell, primitive, params))

    def process_call(self, primitive: Any, f: Any, args: Any, params: Params) -> Any:
        with set_current_trace(self):
            return call_through(f.call_wrapped, args, {})

    def process_custom_jvp_call(self, *given: Any, **params: Any) -> Any:
        return self._custom(self.parent.process_custom_jvp_call, given, params)

    def process_custom_vjp_call(self, *given: Any, **params: Any) -> Any:
        return self._custom(self.parent.process_custom_vjp_call, given, params)

    def _custom(self, process: Callable[..., Any], given: Sequence[Any], params: Params) -> Any:
        """Looking inside would lose the custom rule, if a gradient is being taken."""
        primitive, function, *_, args = given
        if all(primal_of(arg) is arg for arg in args):
            return self.process_call(primitive, function, args, params)
        name = function.debug_info.func_name
        run = partial(self._forward, process, *given, **params)
        return self._record(name, args, run, lambda pairs: _named_call(name, pairs))

    def _forward(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with set_current_trace(self.parent):
            return call_through(function, args, kwargs)

    def _record(
        self, op: str, args: Sequence[Any], run: Callable[[], Any], speller: Callable[..., Expr]
    ) -> Any:
        site, values = current_site(op), [primal_of(arg) for arg in args]
        operands, given = [], []
        for position, value in enumerate(values):
            if is_number(value):
                given.append((value, None))
                continue
            datum = self._known(value) or self._arrays.find(value)
            # What the forward pass set aside for a gradient is part of that gradient's formula.
            use: Any = "ignored" if site.forward and _is_nameless(datum) else "read"
            operands.append(Operand(datum, value, position, use))
            given.append((datum.value, jax.typeof(value)))
        with tagged(op):
            result = run()
        results = [
            primal_of(each) for each in (result if type(result) in (list, tuple) else [result])
        ]
        if results and all(any(each is value for value in values) for each in results):
            return result
        literals = flaws_among(np.asarray(v).item() for v in values if is_number(v))
        scratch = "jvp" in transforms() and not site.forward and len(results) > 1
        outputs = [Operand(self._arrays.define(each, op), each) for each in results]
        made = OpCall(op, site, partial(speller, given), literals, has_scratch=scratch)
        self._journal.record(made, operands, outputs)
        return result

    def _known(self, value: Any) -> ValueState | None:
        known = self._arrays.known(value)
        if known is None and isinstance(value, np.ndarray):
            # jax wraps a numpy argument anew, and may narrow it, each time that it is used.
            same = (each for each in self._hosted if _is_made_from(value, each))
            known = self._arrays.known(next(same, None))
        return known

    def _adopt(self, real: Sequence[Any], stepped: Sequence[Any], op: str) -> Sequence[Any]:
        """Compiled code rounds differently, and may even overflow where its steps do not."""
        for array, twin in zip(real, stepped, strict=True):
            known = None if is_number(twin) else self._known(twin)
            datum = self._arrays.define(array, op)
            if known and (known.has("nan"), known.has("inf")) == (
                datum.has("nan"),
                datum.has("inf"),
            ):
                self._arrays.remember(array, known)
                continue
            operands = [Operand(known, twin)] if known else []
            expr = Apply(Global("compiled"), (known.value if known else _number(twin),))
            made = OpCall(op, current_site(op), partial(_itself, expr))
            self._journal.record(made, operands, [Operand(datum, array)])
        return real

    def evaluate(self, body: Any, args: Sequence[Any]) -> list[Any]:
        with set_current_trace(self):
            given = opened(body), getattr(body, "consts", ()), *args
            return list(call_through(jax.core.eval_jaxpr, given, {}))

    def item(self, array: Any, position: int) -> Any:
        run = partial(self._forward, jax.lax.dynamic_index_in_dim, array, position, keepdims=False)
        return self._record("item", [array], run, lambda given: Subscript(given[0][0], position))

    def stacked(self, items: Sequence[Any], aval: Any) -> Any:
        if not items:
            return self._forward(jnp.zeros, (0, *aval.shape), aval.dtype)
        run = partial(self._forward, jnp.stack, items)
        return self._record("stack", items, run, _stack_call)

    def host(self, array: Any) -> np.ndarray[Any, Any]:
        return np.asarray(primal_of(array))


def _is_nameless(datum: ValueState) -> bool:
    return datum.home is not None and not datum.home.name


def _number(value: Any) -> Expr:
    return np.asarray(value).item() if is_number(value) else ...


def _itself(expr: Expr) -> Expr:
    return expr


def _operands(given: Sequence[tuple[Any, Any]]) -> list[Expr]:
    return [_number(value) if aval is None else value for value, aval in given]


def _named_call(name: str, given: Sequence[tuple[Any, Any]]) -> Expr:
    return Apply(Global(name), tuple(_operands(given)))


def _stack_call(given: Sequence[tuple[Any, Any]]) -> Expr:
    items = _operands(given)
    return call("jnp.stack", items if len(items) <= 3 else [items[0], ..., items[-1]])


def _is_made_from(value: np.ndarray[Any, Any], argument: np.ndarray[Any, Any]) -> bool:
    if value.shape != argument.shape or value.dtype.kind != argument.dtype.kind:
        return False
    with np.errstate(all="ignore"):
        return np.asarray(value).tobytes() == argument.astype(value.dtype).tobytes()
