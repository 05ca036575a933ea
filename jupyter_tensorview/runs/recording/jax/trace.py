"""A trace with no tracers: it sees each primitive that is bound while it is the current one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ....compat.jax.literals import unwrap_literal
from ....compat.jax.recording import TransparentTrace, primal_of, set_current_trace
from ....frames import Author, author_of
from ....graphs.build import call
from ....graphs.model import Apply, Expr, Global, Location, Subscript
from ....graphs.readers.jaxpr.library import opened
from ...events import COMPILED, EventStream, OpCall, Operand, ValueState, non_finite_among
from ...layers.flops.jax import count_flops
from ...layers.nnx import NnxModules
from ..arrays import ArrayStates
from ..calls import call_through
from ..compiled import CompiledResults
from .clock import clock
from .control import RUNNERS, Params, bodies_of
from .sites import current_site, tagged, transforms
from .spelling import name_of, spell


def is_number(value: object) -> bool:
    return isinstance(value, bool | int | float | complex | np.generic | np.ndarray) and (
        np.ndim(value) == 0
    )


class Watcher(TransparentTrace):
    """Records each primitive, and has `parent` run it. That trace evaluates or differentiates."""

    def __init__(
        self,
        parent: Any,
        events: EventStream,
        arrays: ArrayStates,
        numpy_arguments: Sequence[Any],
        compiled: CompiledResults | None,
        modules: NnxModules,
    ) -> None:
        """With `compiled`, a jitted body also runs compiled, and the program gets that result."""
        super().__init__()
        self.parent, self._events, self._arrays = parent, events, arrays
        self._numpy_arguments, self._compiled = numpy_arguments, compiled
        #: Whether it has stepped through a jitted function, and through a body that has effects.
        self.met_jit = self.met_effects = False
        self._depth, self._modules = 0, modules
        self._caller: Location | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.parent, name)

    def stage_value(self, value: Any) -> Any:
        return self._forward(self.parent.stage_value, value)

    def process_primitive(self, primitive: Any, args: Sequence[Any], params: Params) -> Any:
        run = partial(self._forward, self.parent.process_primitive, primitive, args, params)
        if bodies := bodies_of(primitive.name, params):
            is_outermost = not self._depth
            self._depth += 1
            try:
                with self._inside_call():
                    results = RUNNERS[primitive.name](self, args, params)
            finally:
                self._depth -= 1
            if not is_outermost:
                return results
            self.met_jit |= primitive.name in ("jit", "pjit")
            if any(opened(body).effects for body in bodies):
                self.met_effects = True
                return results
            return self._record_compiled(run(), results) if self._compiled else results
        name = name_of(primitive, params)
        flops = partial(count_flops, primitive.name, params=params)
        return self._record(name, args, run, partial(spell, primitive, params), flops)

    def process_call(self, primitive: Any, f: Any, args: Any, params: Params) -> Any:
        with set_current_trace(self), self._inside_call():
            return call_through(f.call_wrapped, args, {})

    @contextmanager
    def _inside_call(self) -> Iterator[None]:
        """Gives the call's source line to ops inside it that have none: jax cuts their stacks."""
        outer, self._caller = self._caller, current_site("", self._caller).location
        try:
            yield
        finally:
            self._caller = outer

    def process_custom_jvp_call(self, *given: Any, **params: Any) -> Any:
        return self._custom(self.parent.process_custom_jvp_call, given, params)

    def process_custom_vjp_call(self, *given: Any, **params: Any) -> Any:
        return self._custom(self.parent.process_custom_vjp_call, given, params)

    def _custom(self, process: Callable[..., Any], given: Sequence[Any], params: Params) -> Any:
        """Steps into a function with a custom derivative, unless that derivative is needed."""
        primitive, function, *_, args = given
        if all(primal_of(arg) is unwrap_literal(arg) for arg in args):
            return self.process_call(primitive, function, args, params)
        name = function.debug_info.func_name
        run = partial(self._forward, process, *given, **params)
        # Its body is not seen. jax's own, such as `relu`, have no product in them.
        file = str(function.debug_info.func_src_info).rpartition(" at ")[2]
        flops = 0 if author_of(file) is Author.FRAMEWORK else None
        return self._record(name, args, run, partial(_named_call, name), lambda *_: flops)

    def _forward(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with set_current_trace(self.parent):
            return call_through(function, args, kwargs)

    def _record(
        self,
        op: str,
        args: Sequence[Any],
        run: Callable[[], Any],
        speller: Callable[..., Expr],
        flops_of: Callable[..., int | None] = lambda *_: 0,
    ) -> Any:
        modules = self._modules.running()
        site, values = current_site(op, self._caller, modules), [primal_of(arg) for arg in args]
        operands, given = [], []
        for position, value in enumerate(values):
            if is_number(value):
                given.append((value, None))
                continue
            state = self._known(value) or self._arrays.find(value)
            # A residual saved by the forward pass counts as part of the gradient formula.
            use: Any = "ignored" if site.forward and _is_unnamed_external(state) else "read"
            operands.append(Operand(state, value, position, use))
            given.append((state.value, jax.typeof(value)))
        with tagged(op, modules):
            started = clock()
            result = run()
        returned = result if type(result) in (list, tuple) else [result]
        results = jax.block_until_ready([primal_of(each) for each in returned])
        seconds = max(clock() - started, 0.0)
        if results and all(any(each is value for value in values) for each in results):
            return result
        literals = non_finite_among(np.asarray(v).item() for v in values if is_number(v))
        scratch = "jvp" in transforms() and not site.forward and len(results) > 1
        outputs = [Operand(self._arrays.define(each, op), each) for each in results]
        made = OpCall(
            op, site, partial(speller, given), literals, has_scratch=scratch, seconds=seconds
        )
        made.flops = flops_of(values, results)
        self._events.record(made, operands, outputs)
        return result

    def _known(self, value: Any) -> ValueState | None:
        known = self._arrays.known(value)
        if known is None and isinstance(value, np.ndarray):
            # jax wraps a numpy argument anew, and may narrow it, each time that it is used.
            same = (each for each in self._numpy_arguments if _is_made_from(value, each))
            known = self._arrays.known(next(same, None))
        return known

    def _record_compiled(self, real: Sequence[Any], stepped: Sequence[Any]) -> Sequence[Any]:
        """Compiled code rounds differently, and may overflow where its steps do not."""
        assert self._compiled is not None
        site = current_site(COMPILED, self._caller, self._modules.running())
        for array, value in zip(real, stepped, strict=True):
            if not isinstance(value, jax.Array):  # a constant of the body
                value = self._forward(jnp.asarray, value, array.dtype)
            step = Operand(self._arrays.find(value), value)
            self._arrays.remember(array, self._compiled.link(step, array, site))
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


def _is_unnamed_external(state: ValueState) -> bool:
    return state.external is not None and not state.external.name


def _number(value: Any) -> Expr:
    return np.asarray(value).item() if is_number(value) else ...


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
