"""Recognises a call of one of jax's own functions, such as ``jnp.where`` or ``jax.nn.relu``.

These are staged as nested jaxprs that carry only a name. A guess from that name is traced, on
shapes alone, and accepted only if it gives the very same jaxpr.
"""

from __future__ import annotations

import inspect
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import jax
import numpy as np

from ...build import public
from ...model import Apply, Expr, Operator
from .operands import kind, operator_operands
from .parameters import PrimitiveCall
from .provenance import argument_names
from .settings import applying

_MODULES = {
    "jnp": "jax.numpy",
    "jax.nn": "jax.nn",
    "jax.random": "jax.random",
    "jnp.linalg": "jax.numpy.linalg",
    "jnp.fft": "jax.numpy.fft",
    "jax.scipy.special": "jax.scipy.special",
    "jax.scipy.linalg": "jax.scipy.linalg",
}
_OPERATORS = {"jnp.floor_divide": "//", "jnp.remainder": "%"}
_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep

#: The parameter that holds the body, for each primitive that does nothing but call it.
CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "remat2": "jaxpr",
    "checkpoint": "jaxpr",
    "composite": "jaxpr",
    "call": "call_jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
    "custom_partitioning": "call",
}


@dataclass(frozen=True)
class LibraryCall:
    name: str
    #: The keyword of each operand, or "" for one that is passed by position.
    keywords: tuple[str, ...]
    static: Mapping[str, Any]
    defaults: Mapping[str, Any]

    def arrange(self, operands: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        pairs = list(zip(self.keywords, operands, strict=True))
        return tuple(x for key, x in pairs if not key), {key: x for key, x in pairs if key}

    def spell(self, prim: PrimitiveCall, avals: Sequence[Any]) -> Expr:
        """`avals` are those that the call was traced with: only a weak literal may be bare."""
        if self.name in _OPERATORS and len({aval.dtype for aval in avals}) == 1:
            return Operator(_OPERATORS[self.name], operator_operands(*prim.operands))
        operands = zip(prim.operands, avals, strict=True)
        args, keywords = self.arrange([o.bare if a.weak_type else o.expr for o, a in operands])
        static = {name: prim.spell(value) for name, value in self.static.items()}
        needed = {
            name: value
            for name, value in {**static, **keywords}.items()
            if type(value) is not type(self.defaults.get(name))
            or repr(value) != repr(self.defaults[name])
        }
        return Apply(public(self.name), args, needed)


def opened(body: Any) -> Any:
    """The Jaxpr of a ClosedJaxpr or a Jaxpr."""
    return getattr(body, "jaxpr", body)


def innermost(body: Any) -> Any:
    """Looks through wrappers that only forward their arguments to another call."""
    while len(opened(body).eqns) == 1 and not opened(body).constvars:
        jaxpr = opened(body)
        (only,) = jaxpr.eqns
        forwards = only.invars == jaxpr.invars and only.outvars == jaxpr.outvars
        if only.primitive.name not in CALLS or not forwards:
            break
        body = only.params[CALLS[only.primitive.name]]
    return body


def is_from_jax(body: Any) -> bool:
    file = getattr(opened(body).debug_info, "func_filename", None) or ""
    return file.startswith(_JAX_FOLDER)


def recognise(body: Any, settings: Mapping[str, bool]) -> LibraryCall | None:
    jaxpr = opened(body)
    avals = [variable.aval for variable in jaxpr.invars]
    if jaxpr.constvars or not _promotes_safely(avals):
        return None
    wanted = opened(innermost(body))
    with applying(settings):
        for function, guess in _guesses(jaxpr):
            traced = _trace(function, guess, avals)
            if traced is wanted or (traced and not traced.constvars and str(traced) == str(wanted)):
                return guess
    return None


def _promotes_safely(avals: Sequence[Any]) -> bool:
    """Printed code does not keep weak types, which matter only between widths of one kind."""
    if not all(isinstance(aval, jax.core.ShapedArray) for aval in avals):
        return False
    dtypes = defaultdict(set)
    for aval in avals:
        dtypes[kind(aval)].add(aval.dtype)
    return all(len(found) == 1 for found in dtypes.values())


def _guesses(jaxpr: Any) -> Iterator[tuple[Any, LibraryCall]]:
    name = jaxpr.debug_info.func_name.lstrip("_")
    for prefix, module in _MODULES.items():
        # vars(), since a deprecated attribute warns when it is looked up.
        function = vars(import_module(module)).get(name)
        if callable(function) and not isinstance(function, type):
            defaults = {n: p.default for n, p in inspect.signature(function).parameters.items()}
            accepted = list(defaults)
            keywords = _keywords(argument_names(jaxpr), accepted)
            for static in _static_arguments(jaxpr, accepted):
                yield function, LibraryCall(f"{prefix}.{name}", keywords, static, defaults)


def _keywords(names: Sequence[str], accepted: Sequence[str]) -> tuple[str, ...]:
    moved = [name in accepted and accepted.index(name) != i for i, name in enumerate(names)]
    return tuple(name if any(moved[: i + 1]) else "" for i, name in enumerate(names))


def _static_arguments(jaxpr: Any, accepted: Sequence[str]) -> Iterator[dict[str, Any]]:
    if not jaxpr.outvars or not jaxpr.invars:
        return
    result = jaxpr.outvars[0].aval
    if "shape" in accepted:
        shaped = {"shape": result.shape}
        if result.dtype != np.float32 and "dtype" in accepted:
            shaped["dtype"] = result.dtype
        yield shaped
        return
    yield {}
    if "axis" in accepted:
        yield from ({"axis": axis} for axis in range(len(jaxpr.invars[0].aval.shape)))


def _trace(function: Any, guess: LibraryCall, avals: Sequence[Any]) -> Any:
    def staged(*operands: Any) -> Any:
        args, keywords = guess.arrange(operands)
        return function(*args, **keywords, **guess.static)

    shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in avals]
    try:
        traced, result = jax.make_jaxpr(staged, return_shape=True)(*shapes)
    except (TypeError, ValueError, IndexError, AttributeError, NotImplementedError):
        return None  # how jax's functions refuse a wrong guess at their arguments
    flat = isinstance(result, jax.ShapeDtypeStruct) or len(result) == len(traced.out_avals) > 1
    return opened(innermost(traced)) if flat else None
