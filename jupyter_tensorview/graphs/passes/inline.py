"""Moves single-use temporaries into their use, where that is safe and the line stays short.

A pure op may pass other pure ops. An op with an effect passes nothing, and nothing passes it.
Control flow counts as an effect.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ..expressions import Speller
from ..flow import Assign, Body, Exit, FlowStatement, IfStatement, count_uses
from ..model import BOOL, FLOAT, INT, STR, Apply, Attribute, Expr, Operator, Store, Value
from ..walk import PARTS, Inlined, has_effect, substitute, values_in

# Inlining stops where an expression would outgrow this many characters.
BUDGET = 64
_NAME_WIDTH = 6
_SCALARS = (BOOL, INT, FLOAT, STR)
_DISPLAYS = (tuple, list, dict)
_ESTIMATE = Speller(lambda _: "x" * _NAME_WIDTH)


def inline(function: Body, *, choices: bool) -> None:
    """With `choices`, a branch may become a conditional expression."""
    _inline_body(function, count_uses(function), choices)


class _Inliner:
    """The statements of one body so far, and which of them may still move."""

    def __init__(self, uses: Counter[Value]) -> None:
        self.uses = uses
        self.statements: dict[FlowStatement, None] = {}
        # Each movable op, with the number of effects that were standing before it.
        self.movable: dict[Value, tuple[Assign, int]] = {}
        self.effects = 0

    def add(self, statement: FlowStatement) -> None:
        self.statements[statement] = None
        if isinstance(statement, Assign) and len(statement.outputs) == 1 and not statement.unpack:
            output = statement.outputs[0]
            if not output.named and self.uses[output] == 1:
                self.movable[output] = statement, self.effects
        self.effects += not isinstance(statement, Assign) or statement.effect

    def absorb(self, user: FlowStatement | Exit) -> None:
        # Only a branch's first condition is sure to be evaluated.
        eager = user.operands[:1] if isinstance(user, IfStatement) else user.operands
        candidates = [self.movable[value][0] for value in values_in(eager) if value in self.movable]
        if all(self.leaves_scope(op, user) for op in candidates):
            return
        effect = user.effect if isinstance(user, Assign) else has_effect(eager)
        # A display breaks well at its commas, so each of its items has a budget of its own.
        shared = isinstance(user, Assign) and type(eager[0]) not in _DISPLAYS
        room = BUDGET - _width(eager) if shared else BUDGET
        moved: dict[Value, Expr] = {}
        for value, overtakes in reversed(_reads(eager)):
            if value not in self.movable or not self.may_move(value, overtakes, effect):
                continue
            op = self.movable[value][0]
            growth = _width(op.operands) - _NAME_WIDTH
            whole = isinstance(user, Exit) and any(value is operand for operand in eager)
            if (growth > max(room, _NAME_WIDTH) and not whole) or self.leaves_scope(op, user):
                continue
            room -= growth * shared
            self.effects -= op.effect
            del self.statements[op], self.movable[value]
            moved[value] = Inlined(op.operands[0], value, op.origin, op.effect)
        user.operands = [substitute(operand, moved) for operand in user.operands]
        if isinstance(user, Assign):
            user.effect |= any(op.effect for op in moved.values())

    def leaves_scope(self, op: Assign, user: FlowStatement | Exit) -> bool:
        """Whether inlining would mix two modules on one line, which is folded under only one."""
        if isinstance(user, Exit) and (user.kind != "return" or self.is_returned_alone(op, user)):
            return False
        return bool(op.origin.op) and op.origin.scope != user.origin.scope

    def is_returned_alone(self, op: Assign, user: Exit) -> bool:
        """Whether the op is the whole result, and the only statement of its module."""
        last, *before = islice(reversed(self.statements), 2) if self.statements else [None]
        alone = all(other.origin.scope[:1] != op.origin.scope[:1] for other in before if other)
        return op is last and user.operands[0] is op.outputs[0] and alone

    def may_move(self, value: Value, overtakes: bool, user_has_effect: bool) -> bool:
        op, effects_before = self.movable[value]
        if op.effect:
            return not overtakes and op is next(reversed(self.statements))
        return effects_before == self.effects and not (overtakes and user_has_effect)


def _inline_body(body: Body, uses: Counter[Value], choices: bool) -> None:
    inliner = _Inliner(uses)
    for statement in body.statements:
        for inner in statement.bodies:
            _inline_body(inner, uses, choices)
        inliner.absorb(statement)
        inliner.add(_as_expression(statement, choices))
    inliner.absorb(body.exit)
    body.statements = list(inliner.statements)


def _width(exprs: list[Expr]) -> int:
    return sum(len(_ESTIMATE.spell(expr)) for expr in exprs)


def _reads(exprs: list[Expr]) -> list[tuple[Value, bool]]:
    """The values that are surely read, in order, and whether something is computed before each."""
    reads, computed = [], False
    for event in _events(exprs):
        if event is None:
            computed = True
        else:
            reads.append((event, computed))
    return reads


def _events(expr: Expr) -> Iterator[Value | None]:
    kind = type(expr)
    if kind is Value:
        yield expr
    elif kind is Inlined:
        yield None
    elif kind in PARTS:
        parts = list(PARTS[kind](expr))
        if kind is Operator and expr.symbol in ("and", "or", "if"):
            del parts[1:]
        elif kind is Apply and type(expr.function) is Attribute:
            parts[0] = expr.function.owner  # Looking up a method computes nothing.
        for part in parts:
            yield from _events(part)
        if kind not in (tuple, list, dict, slice, Store):
            yield None


def _as_expression(branch: FlowStatement, choices: bool) -> FlowStatement:
    """`a and b`, `a or b` or `x if c else y`, for a branch that only picks a Python scalar."""
    if not isinstance(branch, IfStatement) or len(branch.bodies) != 2 or len(branch.outputs) != 1:
        return branch
    if any(arm.statements or arm.exit.kind != "yield" for arm in branch.bodies):
        return branch
    (condition,), (output,) = branch.operands, branch.outputs
    yes, no = (arm.exit.operands[0] for arm in branch.bodies)
    tested = condition.value if type(condition) is Inlined else condition
    expr = _logic(condition, yes, no) if type(tested) is Value and tested.type is BOOL else None
    if expr is None and choices and not output.named and any(output.type is t for t in _SCALARS):
        expr = Operator("if", (condition, yes, no))
        expr = expr if _width([expr]) <= BUDGET else None
    if expr is None:
        return branch
    return Assign(branch.outputs, [expr], branch.origin, effect=has_effect([expr]))


def _logic(condition: Expr, yes: Expr, no: Expr) -> Expr | None:
    if yes is True:
        return condition if no is False else Operator("or", (condition, no))
    if yes is False and no is True:
        return Operator("not", (condition,))
    return Operator("and", (condition, yes)) if no is False else None
