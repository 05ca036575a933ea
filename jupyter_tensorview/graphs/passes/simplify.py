"""Removes what only SSA needed: copies, decided branches, and results that never vary."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

from ..flow import (
    Assign,
    Body,
    Exit,
    FlowStatement,
    IfStatement,
    LoopStatement,
    always_jumps,
    bind,
    bodies_in,
    name_operands,
)
from ..model import Expr, Value
from ..walk import is_atom, same_atom, substitute, values_in


class _Simplifier:
    def __init__(self) -> None:
        self.copies: dict[Value, Expr] = {}
        self.changed = False

    def body(self, body: Body) -> None:
        kept: list[FlowStatement] = []
        for statement in body.statements:
            exit = self.statement(statement, kept)
            if exit:
                body.exit = exit
                break
        body.statements = kept
        self.resolve(body.exit)

    def resolve(self, user: FlowStatement | Exit) -> None:
        if self.copies:
            user.operands = [substitute(operand, self.copies) for operand in user.operands]

    def statement(self, statement: FlowStatement, kept: list[FlowStatement]) -> Exit | None:
        """Add what remains of the statement. An exit means that nothing after it can run."""
        self.resolve(statement)
        if isinstance(statement, Assign) and _is_copy(statement):
            self.copies[statement.outputs[0]] = statement.operands[0]
            return None
        for body in statement.bodies:
            self.body(body)
        if isinstance(statement, IfStatement):
            return self.branch(statement, kept)
        if isinstance(statement, LoopStatement):
            self.loop(statement, kept)
        kept.append(statement)
        return Exit("never") if always_jumps(statement) else None

    def branch(self, branch: IfStatement, kept: list[FlowStatement]) -> Exit | None:
        if type(branch.operands[0]) is bool and len(branch.operands) == 1:
            return self.splice(branch.bodies[not branch.operands[0]], branch.outputs, kept)
        arms = branch.open_arms()
        if len(arms) == 1 and (arms[0].statements or branch.outputs):
            rest, outputs = Body(arms[0].statements, arms[0].exit), branch.outputs
            arms[0].statements, arms[0].exit, branch.outputs = [], Exit("yield"), []
            kept.append(branch)
            return self.splice(rest, outputs, kept)
        varying = []
        for index, output in enumerate(branch.outputs if arms else ()):
            first = arms[0].exit.operands[index]
            varying.append(not all(same_atom(first, arm.exit.operands[index]) for arm in arms))
            if not varying[-1]:
                self.copies[output] = first
        self.changed |= _keep_results(branch, varying)
        idle = len(arms) == len(branch.bodies) and not any(arm.statements for arm in arms)
        if not (idle and not branch.outputs and all(map(is_atom, branch.operands))):
            kept.append(branch)
        return None if arms else Exit("never")

    def splice(self, arm: Body, outputs: list[Value], kept: list[FlowStatement]) -> Exit | None:
        self.changed = True
        if arm.exit.kind == "yield":
            self.copies.update(zip(outputs, name_operands(arm), strict=True))
        kept += arm.statements
        return None if arm.exit.kind == "yield" else arm.exit

    def loop(self, loop: LoopStatement, kept: list[FlowStatement]) -> None:
        exits = [body.exit for body in loop.jumps("continue", "break")]
        varying = []
        # Two carries that start alike and always get the same next value are one.
        first_alike: dict[tuple[int | None, ...], int] = {}
        for index, inner in enumerate(loop.inners):
            initial = loop.operands[index]
            nexts = [exit.operands[index] for exit in exits]
            key = tuple(None if step is inner else id(step) for step in (initial, *nexts))
            plain = type(initial) is Value and all(map(is_atom, nexts))
            first = first_alike.setdefault(key, index) if plain else index
            fixed = is_atom(initial) and all(n is inner or same_atom(n, initial) for n in nexts)
            varying.append(not fixed and first == index)
            # The body has been visited already, so the next round removes these copies.
            if fixed:
                kept.append(bind(inner, initial))
                self.copies[loop.outputs[index]] = initial
            elif first != index:
                loop.bodies[0].statements.insert(0, bind(inner, loop.inners[first]))
                self.copies[loop.outputs[index]] = loop.outputs[first]
        self.changed |= _keep_results(loop, varying)


def simplify(body: Body) -> bool:
    """Whether the structure changed, so that another round may find more."""
    simplifier = _Simplifier()
    simplifier.body(body)
    return simplifier.changed


def _is_copy(assign: Assign) -> bool:
    if len(assign.outputs) != 1 or assign.unpack or assign.effect:
        return False
    source = assign.operands[0]
    return type(source) is Value or (is_atom(source) and not assign.outputs[0].named)


def _sources(statement: FlowStatement) -> Sequence[FlowStatement | Exit]:
    """Whatever has one operand for each output of a branch or a loop."""
    if isinstance(statement, LoopStatement):
        return [statement, *(body.exit for body in statement.jumps("continue", "break"))]
    if isinstance(statement, IfStatement):
        return [arm.exit for arm in statement.open_arms()]
    return []


def _keep_results(statement: FlowStatement, wanted: list[bool]) -> bool:
    if all(wanted):
        return False
    for source in _sources(statement):
        source.operands = [*compress(source.operands, wanted), *source.operands[len(wanted) :]]
    statement.outputs = [*compress(statement.outputs, wanted)]
    if isinstance(statement, LoopStatement):
        statement.inners = [*compress(statement.inners, wanted)]
    return True


def prune(body: Body) -> bool:
    """Drop the branch outputs and carries that nothing reads. Ops always stay."""
    read: list[Value] = []
    feeds: defaultdict[Value, list[Value]] = defaultdict(list)
    merges: list[FlowStatement] = []
    for inner in bodies_in(body):
        if inner.exit.kind in ("return", "raise"):
            read += values_in(inner.exit.operands)
        for statement in inner.statements:
            carries = statement.inners if isinstance(statement, LoopStatement) else []
            read += values_in(statement.operands[len(carries) :])
            for carry, output in zip(carries, statement.outputs, strict=False):
                feeds[carry].append(output)
            for source in _sources(statement):
                for output, operand in zip(statement.outputs, source.operands, strict=False):
                    feeds[output] += values_in([operand])
                    if not is_atom(operand):
                        read.append(output)
            if isinstance(statement, IfStatement | LoopStatement):
                merges.append(statement)
    live = set()
    while read:
        value = read.pop()
        live.add(value)
        read += feeds.pop(value, ())
    return sum(_keep_results(merge, [v in live for v in merge.outputs]) for merge in merges) > 0
