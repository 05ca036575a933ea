"""Generic traversal of expressions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from .model import (
    Apply,
    Attribute,
    Expr,
    Global,
    Operator,
    Origin,
    Store,
    Subscript,
    Value,
)


@dataclass(frozen=True, slots=True, eq=False)
class Inlined:
    """An op that now sits inside its only use. `effect` covers everything within it."""

    expr: Expr
    value: Value
    origin: Origin
    effect: bool


def _apply_with(old: Apply, parts: list[Expr]) -> Apply:
    split = 1 + len(old.args)
    return Apply(
        parts[0], tuple(parts[1:split]), dict(zip(old.keywords, parts[split:], strict=True))
    )


# The parts of each compound expression, in the order in which Python evaluates them.
PARTS: Mapping[type, Callable[[Any], Sequence[Expr]]] = {
    Apply: lambda e: (e.function, *e.args, *e.keywords.values()),
    Operator: lambda e: e.operands,
    Attribute: lambda e: (e.owner,),
    Subscript: lambda e: (e.owner, e.key),
    Store: lambda e: (e.value, e.target),
    Inlined: lambda e: (e.expr,),
    tuple: lambda e: e,
    list: lambda e: e,
    dict: lambda e: [part for pair in e.items() for part in pair],
    slice: lambda e: (e.start, e.stop, e.step),
}
REBUILD: Mapping[type, Callable[[Any, list[Expr]], Expr]] = {
    Apply: _apply_with,
    Operator: lambda e, parts: Operator(e.symbol, tuple(parts)),
    Attribute: lambda e, parts: Attribute(parts[0], e.name),
    Subscript: lambda e, parts: Subscript(*parts),
    Store: lambda e, parts: Store(parts[1], parts[0]),
    Inlined: lambda e, parts: Inlined(parts[0], e.value, e.origin, e.effect),
    tuple: lambda e, parts: tuple(parts),
    list: lambda e, parts: parts,
    dict: lambda e, parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    slice: lambda e, parts: slice(*parts),
}
#: All that an expression says besides its parts. The repr of a float tells 0.0 from -0.0.
LABELS: Mapping[type, Callable[[Any], Hashable]] = {
    Apply: lambda call: (len(call.args), *call.keywords),
    Operator: lambda operator: (operator.symbol, len(operator.operands)),
    **dict.fromkeys((Attribute, Global), attrgetter("name")),
    **dict.fromkeys((tuple, list, dict), len),
    **dict.fromkeys((float, complex), repr),
}


def is_atom(expr: Expr) -> bool:
    """Whether the expression may be repeated, moved or dropped freely."""
    return type(expr) not in PARTS


def same_atom(a: Expr, b: Expr) -> bool:
    """Equality that tells 1 from True and 0.0 from -0.0."""
    if type(a) is not type(b) or not is_atom(a):
        return False
    return repr(a) == repr(b) if type(a) in (float, complex) else bool(a == b)


def subexpressions(exprs: Iterable[Expr]) -> list[Expr]:
    """The expressions and everything within them, outermost first."""
    found = list(exprs)
    for expr in found:
        parts = PARTS.get(type(expr))
        if parts:
            found.extend(parts(expr))
    return found


def values_in(exprs: Iterable[Expr]) -> list[Value]:
    return [expr for expr in subexpressions(exprs) if type(expr) is Value]


def has_effect(exprs: Iterable[Expr]) -> bool:
    return any(type(expr) is Inlined and expr.effect for expr in subexpressions(exprs))


def substitute(expr: Expr, replacements: Mapping[Value, Expr]) -> Expr:
    kind = type(expr)
    if kind is Value:
        return replacements.get(expr, expr)
    if kind not in PARTS or not replacements:
        return expr
    return REBUILD[kind](expr, [substitute(part, replacements) for part in PARTS[kind](expr)])


def replace_atoms(expr: Expr, replace: Callable[[Expr], Expr]) -> Expr:
    kind = type(expr)
    if kind not in PARTS:
        return replace(expr)
    return REBUILD[kind](expr, [replace_atoms(part, replace) for part in PARTS[kind](expr)])


def bare(expr: Expr) -> Expr:
    """The expression without the record that it was inlined."""
    while type(expr) is Inlined:
        expr = expr.expr
    return expr
