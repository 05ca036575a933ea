"""Leaves SSA: turns a flow body into Python's statements, with explicit copies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .flow import Assign, Body, Exit, FlowStatement, IfStatement, LoopStatement
from .model import INT, NOWHERE, Apply, Expr, Global, Operator, Origin, Value
from .passes.variables import Variable
from .walk import Inlined, bare, has_effect, values_in

_JUMPS = ("return", "raise", "break", "continue")
# Only for integers: with NaN, `not a < b` is not `a >= b`.
_REVERSED = {"<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_OPPOSITES = {
    "==": "!=",
    "!=": "==",
    "is": "is not",
    "is not": "is",
    "in": "not in",
    "not in": "in",
}


@dataclass(frozen=True, slots=True)
class PythonStatement:
    """A statement or a clause. An assignment or a bare expression has no keyword."""

    keyword: str
    exprs: Sequence[Expr] = ()
    targets: Sequence[Value] = ()
    origin: Origin = NOWHERE
    block: Sequence[PythonStatement] | None = None
    unpack: bool = False


def to_steps(body: Body, variables: Mapping[Value, Variable]) -> list[PythonStatement]:
    steps = _Writer(variables).body(body, (), (), last=False)
    if steps and steps[-1].keyword == "return" and not steps[-1].exprs:
        steps.pop()
    return steps


@dataclass(frozen=True)
class _Writer:
    variables: Mapping[Value, Variable]

    def body(
        self, body: Body, outputs: Sequence[Value], carries: Sequence[Value], last: bool
    ) -> list[PythonStatement]:
        """`last` says that the loop's next iteration follows anyway, without a `continue`."""
        if body.exit.kind in ("continue", "break"):
            body = self.with_updates_in_place(body, carries)
        ending = self.exit(body.exit, outputs, carries, last)
        steps: list[PythonStatement] = []
        for statement in body.statements:
            final = last and not ending and statement is body.statements[-1]
            steps += self.statement(statement, carries, final)
        return steps + ending

    def with_updates_in_place(self, body: Body, carries: Sequence[Value]) -> Body:
        """`a, b = b, a + b`, where the new `b` would otherwise wait in a variable of its own."""
        statements, sources = [*body.statements], [*body.exit.operands]
        while statements and not has_effect(sources):
            op = statements[-1]
            if not isinstance(op, Assign) or op.effect or op.unpack or len(op.outputs) != 1:
                break
            new = op.outputs[0]
            index = next((k for k, source in enumerate(sources) if source is new), None)
            if (
                index is None
                or self.variables[new].reads != 1
                or len(self.variables[new].values) > 1
            ):
                break
            if self.variables[new].hint != self.variables[carries[index]].hint:
                break
            sources[index] = Inlined(op.operands[0], new, op.origin, effect=False)
            statements.pop()
        return Body(statements, Exit(body.exit.kind, sources))

    def exit(
        self, exit: Exit, outputs: Sequence[Value], carries: Sequence[Value], last: bool
    ) -> list[PythonStatement]:
        if exit.kind in ("return", "raise"):
            return [
                PythonStatement(
                    exit.kind, [e for e in exit.operands if e is not None], (), exit.origin
                )
            ]
        if exit.kind in ("yield", "never"):
            return self.copies(outputs, exit.operands)
        implied = last and exit.kind == "continue"
        return self.copies(carries, exit.operands) + (
            [] if implied else [PythonStatement(exit.kind)]
        )

    def copies(self, targets: Sequence[Value], sources: Sequence[Expr]) -> list[PythonStatement]:
        """A parallel assignment, split wherever no later source reads an earlier target."""
        pairs = [
            (target, source)
            for target, source in zip(targets, sources, strict=False)
            if type(source) is not Value or self.name(source) != self.name(target)
        ]
        last_read = {
            self.name(value): index
            for index, (_, source) in enumerate(pairs)
            for value in values_in([source])
        }
        steps, start, reach = [], 0, 0
        for index, (target, _) in enumerate(pairs):
            reach = max(reach, last_read.get(self.name(target), 0))
            if reach <= index:
                group = pairs[start : index + 1]
                steps.append(
                    PythonStatement("", [source for _, source in group], [t for t, _ in group])
                )
                start = index + 1
        return steps

    def name(self, value: Value) -> str:
        return self.variables[value].name

    def statement(
        self, statement: FlowStatement, carries: Sequence[Value], last: bool
    ) -> list[PythonStatement]:
        outputs, origin = statement.outputs, statement.origin
        if isinstance(statement, Assign):
            if statement.effect and len(outputs) == 1 and not statement.unpack:
                outputs = [output for output in outputs if self.variables[output].reads]
            return [
                PythonStatement("", statement.operands, outputs, origin, unpack=statement.unpack)
            ]
        if isinstance(statement, LoopStatement):
            return self.loop(statement)
        if isinstance(statement, IfStatement):
            blocks = [self.body(arm, outputs, carries, last) for arm in statement.bodies]
            return _conditional([*map(_truth, statement.operands)], blocks, origin)
        block = self.body(statement.bodies[0], (), carries, last=False)
        outputs = [output for output in outputs if self.variables[output].reads]
        return [PythonStatement("with", statement.operands, outputs, origin, block)]

    def loop(self, loop: LoopStatement) -> list[PythonStatement]:
        start = self.copies(loop.inners, loop.operands)
        block = self.body(loop.bodies[0], (), loop.inners, last=True)
        if loop.iterates:
            return [
                *start,
                PythonStatement("for", loop.operands[-1:], loop.targets, loop.origin, block),
            ]
        condition = True
        if _is_plain_if(block[:2]) and [step.keyword for step in block[0].block or ()] == ["break"]:
            condition = _negated(block.pop(0).exprs[0])
        return [*start, PythonStatement("while", [condition], (), loop.origin, block)]


def _is_plain_if(steps: Sequence[PythonStatement]) -> bool:
    keywords = [step.keyword for step in steps]
    return keywords[:1] == ["if"] and keywords[1:2] not in (["elif"], ["else"])


def _jumps(block: Sequence[PythonStatement]) -> bool:
    return bool(block) and block[-1].keyword in _JUMPS


def _conditional(
    conditions: list[Expr], blocks: list[list[PythonStatement]], origin: Origin
) -> list[PythonStatement]:
    if len(conditions) == 1:
        then, other = blocks
        guard = _jumps(other) and (not _jumps(then) or other[-1].keyword == "raise")
        if (other and not then) or (guard and not (then and then[-1].keyword == "raise")):
            conditions, blocks = [_negated(conditions[0])], [other, then]
        if _jumps(blocks[0]):
            return [_guard(conditions[0], blocks[0], origin), *blocks[1]]
    steps = [
        PythonStatement(
            "elif" if index else "if", [condition], (), NOWHERE if index else origin, block
        )
        for index, (condition, block) in enumerate(zip(conditions, blocks, strict=False))
    ]
    rest = blocks[-1]
    if rest and rest[0].keyword == "if" and all(s.keyword in ("elif", "else") for s in rest[1:]):
        return [*steps, replace(rest[0], keyword="elif"), *rest[1:]]
    return [*steps, PythonStatement("else", block=rest)] if rest else steps


def _guard(condition: Expr, block: list[PythonStatement], origin: Origin) -> PythonStatement:
    error = bare(block[0].exprs[0]) if block[0].keyword == "raise" else None
    if type(error) is Apply and error.function == Global("AssertionError") and len(error.args) < 2:
        return PythonStatement("assert", [_negated(condition), *error.args], (), origin)
    return PythonStatement("if", [condition], (), origin, block)


def _truth(condition: Expr) -> Expr:
    """A condition needs no `bool(…)`."""
    if type(condition) is Inlined:
        return replace(condition, expr=_truth(condition.expr))
    if type(condition) is Operator and condition.symbol in ("and", "or", "not"):
        return Operator(condition.symbol, tuple(map(_truth, condition.operands)))
    if type(condition) is Apply and condition.function == Global("bool") and condition.args:
        return condition.args[0]
    return condition


def _negated(condition: Expr) -> Expr:
    if type(condition) is Inlined:
        return replace(condition, expr=_negated(condition.expr))
    if type(condition) is Operator and condition.symbol == "not":
        return condition.operands[0]
    if type(condition) is Operator and condition.symbol in _OPPOSITES:
        return Operator(_OPPOSITES[condition.symbol], condition.operands)
    ordering = type(condition) is Operator and condition.symbol in _REVERSED
    if ordering and all(map(_is_integer, condition.operands)):
        return Operator(_REVERSED[condition.symbol], condition.operands)
    return Operator("not", (condition,))


def _is_integer(expr: Expr) -> bool:
    value = expr.value if type(expr) is Inlined else expr
    return type(value) is int or (type(value) is Value and value.type is INT)
