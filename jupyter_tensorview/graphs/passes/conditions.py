"""Turns a loop's carried condition back into `while n < limit`, or into a `break`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..flow import (
    Body,
    Exit,
    IfStatement,
    LoopStatement,
    bodies_in,
    count_uses,
    name_operands,
)
from ..model import Expr, Value
from ..walk import LABELS, PARTS, REBUILD, has_effect, is_atom, same_atom

_DIFFERENT = object()


def recover_conditions(function: Body) -> bool:
    loops = [
        s for body in bodies_in(function) for s in body.statements if isinstance(s, LoopStatement)
    ]
    uses = count_uses(function) if loops else Counter()
    return sum(_recover(loop, uses) for loop in loops) > 0


def _carried_condition(loop: LoopStatement) -> int | None:
    """The carry `go`, if the body starts with `if not go: break` and that changes no carry."""
    statements = loop.bodies[0].statements
    if (
        not statements
        or not isinstance(statements[0], IfStatement)
        or len(statements[0].bodies) != 2
    ):
        return None
    guard = statements[0]
    stay, leave = guard.bodies
    if stay.statements or leave.statements or guard.outputs:
        return None
    if (stay.exit.kind, leave.exit.kind) != ("yield", "break"):
        return None
    if not all(map(same_atom, leave.exit.operands, loop.inners)):
        return None
    return next((k for k, inner in enumerate(loop.inners) if inner is guard.operands[0]), None)


def _recover(loop: LoopStatement, uses: Counter[Value]) -> bool:
    index = _carried_condition(loop)
    if index is None:
        return False
    continues = loop.jumps("continue")
    if loop.operands[index] is True:
        del loop.bodies[0].statements[0]
        for body in continues:
            results = name_operands(body)
            arms = [Body([], Exit("yield")), Body([], Exit("break", [*results]))]
            body.statements.append(IfStatement([], [results[index]], bodies=arms))
        return True
    last = [body for body in continues if body.exit.operands[index] is False]
    for body in last:
        body.exit.kind = "break"
    # The guard reads the carry twice: to test it, and to hand it on when it breaks.
    private = uses[loop.inners[index]] == 2 and not uses[loop.outputs[index]]
    return bool(last) or (private and not loop.iterates and _test_in_place(loop, index))


def _test_in_place(loop: LoopStatement, index: int) -> bool:
    """Test in the guard what is computed, alike, before the loop and at each iteration's end."""
    rows = [loop.operands, *(body.exit.operands for body in loop.jumps("continue"))]
    if is_atom(loop.operands[index]) or any(map(has_effect, rows)):
        return False
    carries = dict(zip(loop.inners, zip(*rows, strict=True), strict=True))
    condition = _unify(carries.pop(loop.inners[index]), carries)
    if condition is _DIFFERENT:
        return False
    loop.bodies[0].statements[0].operands = [condition]
    for row in rows:
        row[index] = None
    return True


def _unify(versions: Sequence[Expr], carries: dict[Value, tuple[Expr, ...]]) -> Expr:
    """One expression over the carries that equals each version at its own moment."""
    first = versions[0]
    if is_atom(first):
        if all(same_atom(first, version) for version in versions):
            return first
        matches = (v for v, column in carries.items() if all(map(same_atom, versions, column)))
        return next(matches, _DIFFERENT)
    if len({(type(each), LABELS.get(type(each), type)(each)) for each in versions}) > 1:
        return _DIFFERENT
    columns = zip(*map(PARTS[type(first)], versions), strict=True)
    parts = [_unify(column, carries) for column in columns]
    return _DIFFERENT if any(p is _DIFFERENT for p in parts) else REBUILD[type(first)](first, parts)
