"""Compiles any run of the equations of a jaxpr with `jax.jit`."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np
from jax.extend import core, source_info_util

from ...graphs.printer import print_graph
from ...graphs.readers.jaxpr.library import is_from_jax
from ...graphs.readers.registry import read_graph
from ...runs.recording.calls import UserCall
from ...runs.recording.jax.sites import current_site
from ...tensors.metadata import widened
from .results import SeenResults
from .scripts import array_code, script
from .windows import CannotPlace, GraphOp, SplitProgram


class JaxProgram(SplitProgram):
    def __init__(
        self, call: UserCall, results_of: Callable[[Callable[[], object]], SeenResults]
    ) -> None:
        """`results_of` makes a call in the place of the user's."""
        flat, structure = jax.tree.flatten((tuple(call.args), dict(call.kwargs)))
        traced = [at for at, each in enumerate(flat) if isinstance(each, jax.Array | np.ndarray)]
        self._arrays, self._results_of = [flat[at] for at in traced], results_of

        def function(*arrays: Any) -> Any:
            given = {**dict(enumerate(flat)), **dict(zip(traced, arrays, strict=True))}
            args, kwargs = jax.tree.unflatten(structure, list(given.values()))
            return call.function(*args, **kwargs)

        self._closed, shapes = _traced(function, self._arrays)
        self._structure, self._jaxpr = jax.tree.structure(shapes), self._closed.jaxpr
        self.ops = [_op_of(each) for each in self._jaxpr.eqns]
        self._function = function

    def compiles_anything(self) -> bool:
        """Whether a jitted function is called that is not one of jax's own, such as `softmax`."""
        calls = jax.make_jaxpr(self._function)(*self._arrays).eqns
        return any(
            each.primitive.name in ("jit", "pjit") and not is_from_jax(each.params["jaxpr"])
            for each in calls
        )

    def run(self, window: range) -> SeenResults:
        return self._results_of(lambda: self._output(window))

    def _output(self, window: range) -> object:
        values = self._values_before(window.start)
        self._evaluate(window, values, compiled=True)
        self._evaluate(range(window.stop, len(self.ops)), values, compiled=False)
        results = [v.val if isinstance(v, core.Literal) else values[v] for v in self._jaxpr.outvars]
        return jax.tree.unflatten(self._structure, results)

    def _values_before(self, start: int) -> dict[Any, Any]:
        variables = (*self._jaxpr.constvars, *self._jaxpr.invars)
        values = dict(zip(variables, (*self._closed.consts, *self._arrays), strict=False))
        self._evaluate(range(start), values, compiled=False)
        return values

    def _part(self, window: range, values: dict[Any, Any], constants: Container[Any]) -> Any:
        """The jaxpr of some equations. What it reads is an argument, unless among `constants`."""
        inside, later = (
            self._jaxpr.eqns[window.start : window.stop],
            self._jaxpr.eqns[window.stop :],
        )
        made = _variables(v for each in inside for v in each.outvars)
        read = [v for v in _variables(v for each in inside for v in each.invars) if v not in made]
        needed = _variables([*(v for each in later for v in each.invars), *self._jaxpr.outvars])
        kept = [v for v in read if v in constants]
        inputs = [v for v in read if v not in kept]
        results = [v for v in made if v in needed]
        names = {"arg_names": ("",) * len(inputs), "result_paths": ("",) * len(results)}
        part = self._jaxpr.replace(
            constvars=kept,
            invars=inputs,
            outvars=results,
            eqns=inside,
            debug_info=self._jaxpr.debug_info._replace(**names),
        )
        return core.ClosedJaxpr(part, [values[v] for v in kept])

    def _evaluate(self, window: range, values: dict[Any, Any], *, compiled: bool) -> None:
        part = self._part(window, values, self._jaxpr.constvars)
        function = core.jaxpr_as_fun(part)
        with nullcontext() if compiled else jax.disable_jit():
            results = (jax.jit(function) if compiled else function)(
                *(values[v] for v in part.jaxpr.invars)
            )
        values.update(zip(part.jaxpr.outvars, results, strict=True))

    def reproduction(self, window: range) -> str:
        values = self._values_before(window.start)
        whole = self._part(window, values, ())
        listing = print_graph(read_graph(whole))
        entry = listing.names[listing.graph.entry]
        arrays = [values[v] for v in whole.jaxpr.invars]
        lines = [
            f"# jax {jax.__version__}",
            listing.source,
            "inputs = [",
            *(
                f"    jax.numpy.asarray({array_code(widened(np.asarray(x)))}, {str(x.dtype)!r}),"
                for x in arrays
            ),
            "]",
            f"compiled, expected = jax.jit({entry})(*inputs), {entry}(*inputs)",
            "np.testing.assert_allclose(compiled, expected, rtol=1e-6)",
        ]
        return script(("import jax",), lines)


def _op_of(equation: Any) -> GraphOp:
    name, source = equation.primitive.name, equation.source_info
    with source_info_util.user_context(source.traceback, name_stack=source.name_stack):
        return GraphOp(name, current_site(name, None))


def _traced(function: Callable[..., Any], arrays: Sequence[Any]) -> tuple[Any, Any]:
    """With `jit` off, the bodies of jitted functions are inlined. A `while` cannot be traced so."""
    for inlining in (jax.disable_jit(), nullcontext()):
        try:
            with inlining:
                return jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arrays)
        except (TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
    raise CannotPlace(f"the function cannot be traced as a whole ({cause})")


def _variables(atoms: Any) -> dict[Any, None]:
    return dict.fromkeys(atom for atom in atoms if not isinstance(atom, core.Literal))
