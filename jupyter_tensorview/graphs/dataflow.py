"""What flows into each result of one printed line, so that a diagram can wire them apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .expressions import quote
from .model import Apply, Expr, Origin
from .steps import PythonStatement
from .walk import PARTS, Inlined, bare, subexpressions, values_in


def separate_results(step: PythonStatement) -> list[tuple[str, Expr]]:
    """The results of `return a, f(b)` or of `a, b = b, f(a)`, each with its place in the whole.

    Empty for a statement that has one result, or whose results all come from one op.
    """
    if step.keyword == "return" and step.exprs:
        leaves = [leaf for leaf in _leaves(step.exprs[0], "") if _is_computed(leaf[1])]
        return leaves if len(leaves) > 1 else []
    sources = bare(step.exprs[0]) if step.unpack else step.exprs
    if (
        step.keyword
        or type(sources) not in (tuple, list)
        or not 1 < len(sources) == len(step.targets)
    ):
        return []
    return [("", source) for source in sources]


def _leaves(expr: Expr, label: str) -> Iterator[tuple[str, Expr]]:
    """A call that is no op builds the returned structure, such as a named tuple."""
    inner = bare(expr)
    parts: list[tuple[str, Expr]]
    if type(inner) in (tuple, list):
        parts = [(f"[{index}]", item) for index, item in enumerate(inner)]
    elif type(inner) is dict and not values_in(inner):
        parts = [(f"[{quote(key) if type(key) is str else '…'}]", v) for key, v in inner.items()]
    elif type(expr) is Apply and not values_in([expr.function]):
        parts = [
            (f"[{index}]" if len(expr.args) > 1 else "", arg) for index, arg in enumerate(expr.args)
        ]
        parts += [(f".{name}", arg) for name, arg in expr.keywords.items()]
    else:
        yield label, expr
        return
    for step, part in parts:
        yield from _leaves(part, label + step)


def _is_computed(expr: Expr) -> bool:
    return bool(values_in([expr])) or any(type(part) is Inlined for part in subexpressions([expr]))


def inlined_ops(exprs: Sequence[Expr], level: int = 0) -> list[tuple[Origin, int]]:
    """The ops within expressions in running order, each with the number of ops around it."""
    found = []
    for expr in exprs:
        kind = type(expr)
        if kind is Inlined:
            found += [*inlined_ops([expr.expr], level + bool(expr.origin.op)), (expr.origin, level)]
        elif kind in PARTS:
            found += inlined_ops(PARTS[kind](expr), level)
    return found
