"""Reads a Jaxpr or a ClosedJaxpr."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jax.sharding import Sharding

from ....compat.jax.graphs import setting_path
from ...build import builtin, public
from ...model import (
    Apply,
    Constant,
    Expr,
    Function,
    Global,
    Graph,
    Node,
    Op,
    Parameter,
    Unavailable,
    Value,
    With,
)
from .derivatives import backward_pass, with_custom_rules
from .library import opened
from .operands import JaxOperand, is_numeric, parameters_of
from .provenance import argument_names, function_name
from .reader import JaxprReader, SharedTables
from .settings import applying, nested_jaxprs, settings_of

_SHARDINGS = ("in_shardings", "out_shardings")


def read_graph(obj: Any) -> Graph:
    """With what a caller can observe of a jaxpr, and its printed code does not keep."""
    jaxpr = opened(obj)
    equations = [equation for inner in nested_jaxprs(jaxpr) for equation in inner.eqns]
    custom = list(with_custom_rules(jaxpr))
    outputs = enumerate(variable.aval for variable in jaxpr.outvars)
    placed = (each.params.get(side, ()) for each in equations for side in _SHARDINGS)
    settings = {
        "weak type of outputs": [at for at, aval in outputs if getattr(aval, "weak_type", False)],
        "sharding of a jit": [str(s) for each in placed for s in each if isinstance(s, Sharding)],
        "a custom derivative rule": custom and Constant(partial(_read_derivatives, jaxpr, custom)),
    }
    return replace(_read(obj), settings={name: each for name, each in settings.items() if each})


def _read_derivatives(jaxpr: Any, equations: Sequence[Any]) -> Graph:
    """One graph that holds the backward pass of each of these equations."""
    try:
        with applying(settings_of(jaxpr)):
            bodies: Expr = [_read(backward_pass(jaxpr, each)).entry for each in equations]
    except Exception as error:  # noqa: BLE001 - the rules are the user's code
        bodies = Unavailable("tracing it", f"{type(error).__name__}: {error!s:.200}")
    return Graph(Function("derivatives", (), (), bodies), "jaxpr")


def _read(obj: Any) -> Graph:
    """A bare Jaxpr has no values for its constants, so they become the first parameters."""
    jaxpr = opened(obj)
    constants = [] if hasattr(obj, "consts") else ["const"] * len(jaxpr.constvars)
    inputs = parameters_of(jaxpr, [*constants, *argument_names(jaxpr)])
    settings = settings_of(jaxpr)
    conversion, arrays = _as_jax_arrays(inputs)
    reader = JaxprReader(SharedTables(settings), arrays)
    results = reader.inline(obj, arrays)
    body: tuple[Node, ...] = (*conversion, *reader.nodes)
    for name, value in settings.items():
        path = setting_path(name)
        manager = Global(path, f"import {path.rpartition('.')[0]}")
        body = (With(Apply(manager, (value,)), body),)

    name = function_name(jaxpr)
    parameters = tuple(Parameter(operand.expr) for operand in inputs)
    entry = Function(name, parameters, body, [result.array for result in results])
    return Graph(entry, "jaxpr", name)


def _as_jax_arrays(inputs: list[JaxOperand]) -> tuple[list[Node], list[JaxOperand]]:
    """On numpy arguments, Python's operators would follow numpy's rules and not jax's."""
    arrays = {
        given.expr: Value(given.expr.hint, named=True) for given in inputs if is_numeric(given.aval)
    }
    convert = public("jnp.asarray")
    expr: Expr = builtin("map", convert, tuple(arrays))
    if len(arrays) == 1:
        expr = Apply(convert, tuple(arrays))
    nodes: list[Node] = [Op(tuple(arrays.values()), expr)] if arrays else []
    return nodes, [JaxOperand(arrays.get(given.expr, given.expr), given.aval) for given in inputs]
