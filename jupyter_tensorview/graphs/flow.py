"""The form of a function that the passes work on: still SSA, but mutable and with jumps.

Every statement keeps its expressions in `operands`, its results in `outputs` and its blocks in
`bodies`, so that most passes need not tell the kinds apart.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from . import model
from .model import NOWHERE, Apply, Attribute, Expr, Origin, Value
from .walk import Inlined, has_effect, is_atom, values_in

# "yield" hands its operands to a branch's outputs; "continue" and "break" hand them to the
# carries of the nearest loop. "never" follows a statement that always jumps.
ExitKind = Literal["yield", "continue", "break", "return", "raise", "never"]


@dataclass(slots=True, eq=False)
class Exit:
    kind: ExitKind
    operands: list[Expr] = field(default_factory=list)
    origin: Origin = NOWHERE


@dataclass(slots=True, eq=False)
class Body:
    statements: list[FlowStatement]
    exit: Exit


@dataclass(slots=True, eq=False)
class FlowStatement:
    outputs: list[Value]
    operands: list[Expr]
    origin: Origin = NOWHERE
    bodies: list[Body] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Assign(FlowStatement):
    """One operand, the op's expression. `effect` covers the ops inlined into it."""

    effect: bool = False
    unpack: bool = False


@dataclass(slots=True, eq=False)
class IfStatement(FlowStatement):
    """The operands are the conditions."""

    def open_arms(self) -> list[Body]:
        """The arms after which the next statement runs."""
        return [arm for arm in self.bodies if arm.exit.kind == "yield"]


@dataclass(slots=True, eq=False)
class LoopStatement(FlowStatement):
    """The operands are the carries' initial values and then, in a `for` loop, the iterable."""

    inners: list[Value] = field(default_factory=list)
    targets: tuple[Value, ...] = ()

    @property
    def iterates(self) -> bool:
        return len(self.operands) > len(self.inners)

    def jumps(self, *kinds: ExitKind) -> list[Body]:
        """The bodies that end in one of these jumps, aimed at this loop."""
        found = list(self.bodies)
        for body in found:
            found += [b for s in body.statements if type(s) is not LoopStatement for b in s.bodies]
        return [body for body in found if body.exit.kind in kinds]


@dataclass(slots=True, eq=False)
class WithStatement(FlowStatement):
    """One operand, the context manager. An output is the `as` target."""


def bodies_in(body: Body) -> Iterator[Body]:
    """Outermost first. The caller may rewrite a body before its children are looked up."""
    pending = [body]
    while pending:
        body = pending.pop()
        yield body
        pending += [inner for statement in body.statements for inner in statement.bodies]


def operands_in(body: Body) -> Iterator[Expr]:
    for inner in bodies_in(body):
        for statement in inner.statements:
            yield from statement.operands
        yield from inner.exit.operands


def count_uses(body: Body) -> Counter[Value]:
    return Counter(values_in(operands_in(body)))


def bind(output: Value, expr: Expr) -> Assign:
    """`output = expr`, undoing the inlining if `expr` was an op."""
    if type(expr) is Inlined:
        return Assign([output], [expr.expr], expr.origin, effect=expr.effect)
    return Assign([output], [expr], effect=has_effect([expr]))


def name_operands(body: Body) -> list[Expr]:
    """Make the exit's operands atoms, by computing the others in statements of their own."""
    operands = body.exit.operands
    for index, operand in enumerate(operands):
        if not is_atom(operand):
            old = operand.value if type(operand) is Inlined else Value()
            operands[index] = Value(old.hint, old.type)
            body.statements.append(bind(operands[index], operand))
    return operands


def lower(function: model.Function) -> Body:
    return _lower(function.body, Exit("return", [function.result]))


def _lower(nodes: Iterable[model.Node], exit: Exit) -> Body:
    statements: list[FlowStatement] = []
    for node in nodes:
        match node:
            case model.Op():
                statements.append(
                    Assign([*node.outputs], [node.expr], node.origin, [], node.effect, node.unpack)
                )
            case model.If():
                arms = [_lower(b.nodes, Exit("yield", [*b.results])) for b in node.blocks]
                statements.append(
                    IfStatement([*node.outputs], [*node.conditions], node.origin, arms)
                )
            case model.Loop():
                statements += [Assign([stack.output], [[]]) for stack in node.stacks]
                statements.append(_lower_loop(node))
            case model.With():
                body = _lower(node.body, Exit("yield"))
                outputs = [node.target] if node.target else []
                statements.append(WithStatement(outputs, [node.context], node.origin, [body]))
            case model.Raise():
                return Body(statements, Exit("raise", [node.exception], node.origin))
        if always_jumps(statements[-1]):
            return Body(statements, Exit("never"))
    return Body(statements, exit)


def always_jumps(statement: FlowStatement) -> bool:
    return type(statement) in (IfStatement, WithStatement) and all(
        body.exit.kind != "yield" for body in statement.bodies
    )


def _lower_loop(loop: model.Loop) -> LoopStatement:
    inners = [carry.inner for carry in loop.carries]
    # Nothing in the loop can read these lists, so appending to them is no effect.
    appends = [
        model.Op((), Apply(Attribute(s.output, "append"), (s.item,)), _place(loop))
        for s in loop.stacks
    ]
    body = _lower([*loop.body, *appends], Exit("continue", [c.next for c in loop.carries]))
    if loop.test:
        test = _lower(loop.test.nodes, Exit("yield"))
        arms = [Body([], Exit("yield")), Body([], Exit("break", [*inners]))]
        guard = IfStatement([], [*loop.test.results], _place(loop), arms)
        body.statements[:0] = [*test.statements, guard]
        if test.exit.kind != "yield":
            body = test
    operands = [carry.initial for carry in loop.carries]
    if loop.over is not None:
        operands.append(loop.over)
    outputs = [carry.output for carry in loop.carries]
    return LoopStatement(outputs, operands, loop.origin, [body], inners, loop.targets)


def _place(loop: model.Loop) -> Origin:
    return Origin("", loop.origin.scope, loop.origin.location)
