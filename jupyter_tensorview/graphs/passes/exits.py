"""Recovers `break`, `continue` and `return` from the flags that stand for them in an IR.

A body's last jump sinks into the arms of its last branch. An arm that then does nothing but jump,
on a flag that the statement before it computed, moves to the places where the flag is set.
"""

from __future__ import annotations

from ..flow import (
    Body,
    Branch,
    Exit,
    Repeat,
    Statement,
    bodies_in,
    name_operands,
)
from ..model import BOOL, Expr, Value
from ..walk import is_atom, substitute


def recover_exits(function: Body) -> bool:
    changed = False
    for body in bodies_in(function):
        changed |= _sink(body)
        for before, branch in zip(body.statements, body.statements[1:], strict=False):
            if _tests_flag_of(before, branch):
                changed |= _thread(before, branch)
    return changed


def _tests_flag_of(before: Statement, branch: Statement) -> bool:
    if not isinstance(branch, Branch) or not isinstance(before, Branch | Repeat):
        return False
    flag = branch.operands[0]
    return len(branch.bodies) == 2 and any(flag is v and v.type is BOOL for v in before.outputs)


def _retarget(exit: Exit, outputs: list[Value], results: list[Expr]) -> Exit:
    known = dict(zip(outputs, results, strict=True))
    return Exit(exit.kind, [substitute(operand, known) for operand in exit.operands], exit.origin)


def _sink(body: Body) -> bool:
    branch, exit = body.statements[-1] if body.statements else None, body.exit
    if not isinstance(branch, Branch) or len(branch.open_arms()) < 2:
        return False
    if exit.kind not in ("continue", "break", "return") or not all(map(is_atom, exit.operands)):
        return False
    flagged = len(body.statements) > 1 and _tests_flag_of(*body.statements[-2:])
    if not flagged and not any(o is v for o in exit.operands for v in branch.outputs):
        return False
    for arm in branch.open_arms():
        arm.exit = _retarget(exit, branch.outputs, name_operands(arm))
    branch.outputs, body.exit = [], Exit("never")
    return True


def _thread(before: Statement, branch: Statement) -> bool:
    flag = branch.operands[0]
    index = before.outputs.index(flag)
    changed = False
    for taken, arm in zip((True, False), branch.bodies, strict=True):
        if arm.exit.kind == "break":
            # An enclosing loop can be threaded only once it sees what its flag is at each break.
            arm.exit = _retarget(arm.exit, [flag], [taken])
        if changed or arm.statements or arm.exit.kind not in ("continue", "break", "return"):
            continue
        if isinstance(before, Repeat):
            changed = _return_from_loop(before, index, taken, arm.exit)
        elif isinstance(before, Branch):
            changed = _jump_from_arms(before, index, taken, arm.exit)
    return changed


def _jump_from_arms(branch: Branch, index: int, taken: bool, jump: Exit) -> bool:
    """Afterwards the flag is never `taken`, which leaves its test for `simplify` to remove."""
    arms = [arm for arm in branch.open_arms() if arm.exit.operands[index] is not (not taken)]
    for arm in arms:
        results = name_operands(arm)
        flag, results[index] = results[index], taken
        exit = _retarget(jump, branch.outputs, results)
        if flag is taken:
            arm.exit = exit
        else:
            sides = [Body([], exit), Body([], Exit("yield"))]
            arm.statements.append(Branch([], [flag], bodies=sides if taken else sides[::-1]))
            results[index] = not taken
    return bool(arms)


def _return_from_loop(loop: Repeat, index: int, taken: bool, jump: Exit) -> bool:
    breaks = [body for body in loop.jumps("break") if body.exit.operands[index] is taken]
    if jump.kind != "return":
        return False
    for body in breaks:
        body.exit = _retarget(jump, loop.outputs, name_operands(body))
    return bool(breaks)
