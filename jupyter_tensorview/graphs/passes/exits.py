"""Recovers `break`, `continue` and `return` from the flags that stand for them in an IR.

A body's last jump sinks into the arms of its last branch. An arm that then does nothing but jump,
on a flag that the statement before it computed, moves to the places where the flag is set.
"""

from __future__ import annotations

from itertools import islice, pairwise

from ..flow import (
    Body,
    Exit,
    FlowStatement,
    IfStatement,
    LoopStatement,
    bodies_in,
    name_operands,
)
from ..model import BOOL, Expr, Operator, Value
from ..walk import bare, is_atom, substitute

_JUMPS = ("continue", "break", "return")
#: An arm is copied to each place that leads to it, so it must be small.
_MOST_TESTS = 2


def recover_exits(function: Body) -> bool:
    changed = False
    for body in bodies_in(function):
        changed |= _sink(body)
        for before, branch in pairwise(body.statements):
            if _tests_flag_of(before, branch):
                changed |= _thread(before, branch)
    return changed


def _flag(branch: FlowStatement) -> tuple[Expr, tuple[bool, bool]]:
    """What a two-way branch tests, and that flag's value in each arm."""
    condition = bare(branch.operands[0])
    if type(condition) is Operator and condition.symbol == "not":
        return condition.operands[0], (False, True)
    return condition, (True, False)


def _tests_flag_of(before: FlowStatement, branch: FlowStatement) -> bool:
    if not isinstance(branch, IfStatement) or not isinstance(before, IfStatement | LoopStatement):
        return False
    flag = _flag(branch)[0]
    return len(branch.bodies) == 2 and any(flag is v and v.type is BOOL for v in before.outputs)


def _only_jumps(arm: Body) -> bool:
    """Whether an arm computes nothing, and at most chooses between jumps."""
    bodies = list(islice(bodies_in(arm), 2 * _MOST_TESTS + 2))
    tests = [statement for body in bodies for statement in body.statements]
    return (
        arm.exit.kind in (*_JUMPS, "never")
        and len(tests) <= _MOST_TESTS
        and all(body.exit.kind != "raise" for body in bodies)
        and all(
            type(t) is IfStatement and not t.outputs and all(map(is_atom, t.operands))
            for t in tests
        )
    )


def _copy(jumps: Body, outputs: list[Value], results: list[Expr]) -> Body:
    """A copy of a body that only jumps, for a place where `outputs` are known to be `results`."""
    known = dict(zip(outputs, results, strict=True))
    tests: list[FlowStatement] = [
        IfStatement(
            [],
            [substitute(operand, known) for operand in test.operands],
            test.origin,
            [_copy(arm, outputs, results) for arm in test.bodies],
        )
        for test in jumps.statements
    ]
    operands = [substitute(operand, known) for operand in jumps.exit.operands]
    return Body(tests, Exit(jumps.exit.kind, operands, jumps.exit.origin))


def _finish(body: Body, jumps: Body, outputs: list[Value]) -> None:
    """Ends a body, which was to give `outputs` their values, with the jumps that came next."""
    ending = _copy(jumps, outputs, name_operands(body))
    body.statements += ending.statements
    body.exit = ending.exit


def _sink(body: Body) -> bool:
    branch, exit = body.statements[-1] if body.statements else None, body.exit
    if not isinstance(branch, IfStatement) or len(branch.open_arms()) < 2:
        return False
    if exit.kind not in _JUMPS or not all(map(is_atom, exit.operands)):
        return False
    flagged = len(body.statements) > 1 and _tests_flag_of(*body.statements[-2:])
    if not flagged and not any(o is v for o in exit.operands for v in branch.outputs):
        return False
    for arm in branch.open_arms():
        _finish(arm, Body([], exit), branch.outputs)
    branch.outputs, body.exit = [], Exit("never")
    return True


def _thread(before: FlowStatement, branch: FlowStatement) -> bool:
    flag, values = _flag(branch)
    index = before.outputs.index(flag)
    changed = False
    for taken, arm in zip(values, branch.bodies, strict=True):
        if arm.exit.kind == "break":
            # An enclosing loop can be threaded only once it sees what its flag is at each break.
            arm.exit.operands = substitute(arm.exit.operands, {flag: taken})
        if changed or not _only_jumps(arm):
            continue
        if isinstance(before, LoopStatement):
            changed = _return_from_loop(before, index, taken, arm)
        elif isinstance(before, IfStatement):
            changed = _jump_from_arms(before, index, taken, arm)
    if changed and not values[0]:
        branch.operands, branch.bodies = [flag], branch.bodies[::-1]
    return changed


def _jump_from_arms(branch: IfStatement, index: int, taken: bool, jumps: Body) -> bool:
    """Afterwards the flag is never `taken`, which leaves its test for `simplify` to remove."""
    arms = [arm for arm in branch.open_arms() if arm.exit.operands[index] is not (not taken)]
    for arm in arms:
        results = name_operands(arm)
        flag, results[index] = results[index], taken
        if flag is taken:
            _finish(arm, jumps, branch.outputs)
        else:
            sides = [_copy(jumps, branch.outputs, results), Body([], Exit("yield"))]
            arm.statements.append(IfStatement([], [flag], bodies=sides if taken else sides[::-1]))
            results[index] = not taken
    return bool(arms)


def _return_from_loop(loop: LoopStatement, index: int, taken: bool, jumps: Body) -> bool:
    if jumps.statements or jumps.exit.kind != "return":
        return False
    breaks = [body for body in loop.jumps("break") if body.exit.operands[index] is taken]
    for body in breaks:
        _finish(body, jumps, loop.outputs)
    return bool(breaks)
