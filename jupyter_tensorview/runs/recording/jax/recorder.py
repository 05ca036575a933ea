"""Watches a jax function or a jaxpr as it runs eagerly, so that Python's control flow works."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from traceback import walk_tb
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ....collections.leaves import Named, leaves
from ....compat.jax import recording as compat
from ....frames import Author, author_of, is_plumbing
from ....graphs.model import Apply, Global
from ....graphs.readers.jaxpr.library import opened
from ....graphs.readers.jaxpr.provenance import argument_names, function_name
from ...events import CallSite, EventStream, OpCall, Operand, ValueState
from ...facts import CallFacts, Precision
from ...layers.nnx import NnxModules
from ...values.keys import respelled
from ..arrays import ArrayStates
from ..calls import Recorder, UserCall, call_through, location_at, scalar_loss
from ..compiled import CompiledResults
from ..state import Changes, HeldState, shown_name
from .trace import Watcher

_SOURCE = os.path.join(os.path.dirname(jax.__file__), "_src")
_LIBRARIES = tuple(os.path.join(_SOURCE, name) for name in ("numpy", "lax", "nn", "scipy"))
#: What products of float32 are computed in by default.
_DEFAULT_PRECISION = {"gpu": "tf32", "tpu": "bfloat16"}
_COMPILER = "jax.jit"
_WRAPPERS = ("deferring_binary_op", "op", "meth", "wrapper", "wrapped")


class JaxRecorder(Recorder):
    dialect = "jax"

    def __init__(self, events: EventStream, user_call: UserCall) -> None:
        super().__init__(events, user_call)
        named = user_call.arguments()
        if not callable(user_call.function):
            self.dialect, self.title = "jaxpr", function_name(opened(user_call.function))
            named = _bound(user_call)
            flat = [value for _, value in named]
            self.user_call = UserCall(
                partial(_evaluate, user_call.function), flat, {}, user_call.backward
            )
        self._arrays = ArrayStates()
        self.arguments = [pair for pair in leaves(named) if _is_array(pair[1])]
        for name, array in self.arguments:
            self._arrays.register(array, "argument", name)
        self._compiled = CompiledResults(events, _COMPILER)
        self._watchers: list[Watcher] = []
        self._is_unwatched = False
        self._pullback: Callable[[Any], Sequence[Any]] | None = None

    def begin(self, held: HeldState) -> None:
        for name, array in held.tensors:
            if _is_array(array):
                self._arrays.register(array, "constant", shown_name(name))

    def states_of(self, tensors: Sequence[object]) -> list[ValueState | None]:
        arrays = self._arrays
        arrays.read_together([x for x in tensors if isinstance(x, jax.Array)])
        return [arrays.find(x) if isinstance(x, jax.Array) else arrays.known(x) for x in tensors]

    def changed_state(self, changes: Changes, returned: Sequence[Named]) -> list[Named]:
        """Arrays never change, but the call may have put others into a container or a model."""
        arrays, replaced = self._arrays, changes.replaced
        new = [(p, x) for p, x in changes.tensors if p in replaced and isinstance(x, jax.Array)]
        # A jitted step gives back even the arrays that it has left alone.
        return [
            (shown_name(p), x) for p, x in new if arrays.find(x) is not arrays.known(replaced[p])
        ]

    def describe(self, facts: CallFacts) -> None:
        summary = self._compiled.summary
        if not facts.compiled and (summary.differs or any(w.met_jit for w in self._watchers)):
            facts.compiled = replace(summary, why_not_run=self.why_no_rerun())
        if self.events.op_count and not facts.precision.devices:
            device = jax.default_backend()
            is_exact = jax.config.jax_default_matmul_precision in ("highest", "float32")
            product = "float32" if is_exact else _DEFAULT_PRECISION.get(device, "float32")
            facts.precision = Precision((device,), "", product, product)

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(compat.whole_tracebacks())
            if not self.user_call.backward:
                stack.enter_context(self._traced())
            yield

    @contextmanager
    def _traced(self) -> Iterator[None]:
        """Under differentiation a jitted body cannot also run compiled, so the whole call does."""
        if self._is_unwatched:
            yield
            return
        hosted = [array for _, array in self.arguments if isinstance(array, np.ndarray)]
        compiled = None if self.user_call.backward else self._compiled
        with compat.take_current_trace() as parent:
            watcher = Watcher(parent, self.events, self._arrays, hosted, compiled, self._modules())
            self._watchers.append(watcher)
            with compat.set_current_trace(watcher):
                yield
        if self.user_call.backward and watcher.met_jit:
            self.skipped_compiler = _COMPILER

    def _modules(self) -> NnxModules:
        """With several models, each path starts with its model's variable."""
        modules, call = NnxModules(), self.user_call
        owner = getattr(call.function, "__self__", call.function)
        models = modules.among([("", owner)]) or modules.among(
            [*call.arguments(), *call.captured()]
        )
        for name, model in models:
            modules.add(model, name if models[1:] else "")
        return modules

    def why_no_rerun(self) -> str:
        has_effects = any(watcher.met_effects for watcher in self._watchers)
        return "it has effects, which would happen twice" if has_effects else ""

    def call_compiled(self) -> tuple[Any, Sequence[Named]]:
        self._is_unwatched = True
        output = self.call()
        return output, self.backward(output) if self.user_call.backward else ()

    def call(self) -> Any:
        if not self.user_call.backward:
            return super().call()
        flat, tree = jax.tree.flatten((tuple(self.user_call.args), dict(self.user_call.kwargs)))
        places = [
            n for n, x in enumerate(flat) if _is_array(x) and jnp.issubdtype(x.dtype, jnp.inexact)
        ]
        if not places:
            raise ValueError("backward=True needs an argument that is an array of floats")
        names = {id(array): name for name, array in self.arguments}
        self._names = [names.get(id(flat[place]), "an argument") for place in places]

        def differentiated(*tracers: Any) -> tuple[Any, Any]:
            chosen = dict(zip(places, tracers, strict=True))
            args, kwargs = jax.tree.unflatten(tree, [chosen.get(n, x) for n, x in enumerate(flat)])
            with self._traced():
                output = call_through(self.user_call.function, args, kwargs)
            return scalar_loss(output, jax.Array)[0], output

        given = differentiated, *(flat[place] for place in places)
        self._loss, self._pullback, output = call_through(jax.vjp, given, {"has_aux": True})
        return output

    def backward(self, output: Any) -> Sequence[Named]:
        assert self._pullback is not None
        seed = np.ones(self._loss.shape, self._loss.dtype)
        with self._traced():
            return [*zip(self._names, call_through(self._pullback, (seed,), {}), strict=True)]

    def report_failure(self, error: Exception) -> None:
        """jax checks shapes as it traces a function of its own, before it binds any primitive."""
        steps = [step for step in walk_tb(error.__traceback__) if not is_plumbing(_file(step[0]))]
        users = [n for n, (frame, _) in enumerate(steps) if not _is_inside_jax(frame)]
        inside = [frame for frame, _ in steps[users[-1] + 1 if users else 0 :]]
        names = (f.f_code.co_name for f in inside if _file(f).startswith(_LIBRARIES))
        op = next((name for name in names if name not in _WRAPPERS), "").strip("_")
        op = op.removeprefix("operator_")
        location = location_at(_file(steps[users[-1]][0]), steps[users[-1]][1]) if users else None
        frames = inside or [frame for frame, _ in steps[-1:]]
        arrays = next(filter(None, map(_array_arguments, frames)), [])
        operands = [Operand(self._arrays.find(x), x, position) for position, x in enumerate(arrays)]
        expr = Apply(Global(op or "raised_with"), tuple(each.state.value for each in operands))
        self.events.fail(OpCall(op, CallSite((), location), lambda: expr), operands)

    def close(self) -> None:
        self._arrays.close()
        self._watchers.clear()


def _file(frame: FrameType) -> str:
    return frame.f_code.co_filename


def _is_inside_jax(frame: FrameType) -> bool:
    """jax generates some of its functions from strings."""
    return author_of(_file(frame)) is Author.FRAMEWORK or _file(frame) == "<string>"


def _array_arguments(frame: FrameType) -> list[Any]:
    code, variables = frame.f_code, frame.f_locals
    names = (*code.co_varnames[: code.co_argcount], "args")
    found = leaves([(name, variables.get(name)) for name in dict.fromkeys(names)])
    return [compat.primal_of(leaf) for _, leaf in found if _is_array(leaf)][:8]


def _is_array(value: object) -> bool:
    return isinstance(value, jax.Array | np.ndarray)


def _bound(user_call: UserCall) -> list[Named]:
    """A jaxpr takes flat arguments, which may be given as the pytrees that it was traced with."""
    jaxpr = opened(user_call.function)
    names = [*map(respelled, argument_names(jaxpr))]
    if not hasattr(user_call.function, "consts"):
        names = ["const"] * len(jaxpr.constvars) + names
    flat = jax.tree.leaves((tuple(user_call.args), dict(user_call.kwargs)))
    if len(flat) != len(names):
        raise TypeError(f"this jaxpr takes {len(names)} arrays, and was given {len(flat)}")
    return [*zip(names, flat, strict=True)]


def _evaluate(body: Any, *args: Any) -> Any:
    count = 0 if hasattr(body, "consts") else len(body.constvars)
    given = opened(body), getattr(body, "consts", args[:count]), *args[count:]
    return list(call_through(jax.core.eval_jaxpr, given, {}))
