"""Reads a Jaxpr or a ClosedJaxpr."""

from __future__ import annotations

from typing import Any

from ....compat.jax.graphs import setting_path
from ...model import Apply, Expr, Function, Global, Graph, Node, Op, Parameter, Value, With
from .operands import JaxOperand, builtin, is_numeric, public, type_of
from .provenance import argument_names, function_name
from .reader import JaxprReader, SharedTables
from .settings import settings_of


def read_graph(obj: Any) -> Graph:
    """A bare Jaxpr has no values for its constants, so they become the first parameters."""
    closed = hasattr(obj, "consts")
    jaxpr = obj.jaxpr if closed else obj
    variables = list(jaxpr.invars)
    names = argument_names(jaxpr)
    if not closed:
        variables[:0] = jaxpr.constvars
        names[:0] = ["const"] * len(jaxpr.constvars)
    inputs = [
        JaxOperand(Value(name, type_of(variable.aval), named=True), variable.aval)
        for name, variable in zip(names, variables, strict=True)
    ]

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
    expr: Expr = Apply(builtin("map"), (convert, tuple(arrays)))
    if len(arrays) == 1:
        expr = Apply(convert, tuple(arrays))
    nodes: list[Node] = [Op(tuple(arrays.values()), expr)] if arrays else []
    return nodes, [JaxOperand(arrays.get(given.expr, given.expr), given.aval) for given in inputs]
