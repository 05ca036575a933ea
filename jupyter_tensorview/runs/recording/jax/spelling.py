"""Names and spells one primitive, in the words that a printed jaxpr uses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from ....graphs.model import Apply, Expr, Global, Op, Value
from ....graphs.readers.jaxpr.library import CALLS, innermost, opened
from ....graphs.readers.jaxpr.operands import JaxOperand
from ....graphs.readers.jaxpr.provenance import function_name
from ....graphs.readers.jaxpr.reader import JaxprReader, SharedTables
from ....graphs.walk import substitute

#: These only prepare the operands of the primitive that does a function's work.
_PREPARATIONS = ("convert_element_type", "broadcast_in_dim", "squeeze", "reshape", "stop_gradient")


def name_of(primitive: Any, params: Mapping[str, Any]) -> str:
    """A function of jax's that is one primitive goes by that primitive's name."""
    if CALLS.get(primitive.name) not in params:
        return primitive.name
    body = params[CALLS[primitive.name]]
    equations = opened(innermost(body)).eqns
    main = [each for each in equations if each.primitive.name not in _PREPARATIONS] or equations
    if len(main) == 1 and main[0].primitive.name not in (*CALLS, "select_n"):
        return main[0].primitive.name
    return function_name(opened(body))


def spell(primitive: Any, params: Mapping[str, Any], given: Sequence[tuple[Any, Any]]) -> Expr:
    """`given` holds a `Value` or a number, and its abstract value, for each argument."""
    operands = [JaxOperand(value, aval) for value, aval in given if isinstance(value, Value)]

    def staged(*tracers: Any) -> Any:
        rest = iter(tracers)
        args = [next(rest) if isinstance(value, Value) else value for value, _ in given]
        return primitive.bind(*args, **params)

    try:
        jaxpr = jax.make_jaxpr(staged)(*(each.aval for each in operands))
    except (TypeError, ValueError):  # some cannot stand alone, such as one that makes a ref
        return Apply(Global(primitive.name), (*(each.expr for each in operands), ...))
    reader = JaxprReader(SharedTables({}), operands)
    results = reader.inline(jaxpr, operands)
    nested: dict[Value, Expr] = {}
    expr = tuple(result.expr for result in results)
    for node in reader.nodes:
        if not isinstance(node, Op) or len(node.outputs) != 1:
            return substitute(node.expr, nested) if isinstance(node, Op) else ...
        nested[node.outputs[0]] = substitute(node.expr, nested)
    return substitute(expr[0] if len(expr) == 1 else expr, nested)
