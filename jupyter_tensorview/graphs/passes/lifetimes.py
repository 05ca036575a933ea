"""Where each value must keep its variable, as intervals over the function's statements.

A statement reads at one position and writes at the next, so `x = f(x)` is no conflict. An arm that
ends in a jump is numbered after the rest of its loop: what is read only past that arm is then not
alive inside it.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..flow import Body, FlowStatement, IfStatement, LoopStatement, WithStatement
from ..model import Expr, Value
from ..walk import substitute, values_in

Lifetime = list[tuple[int, int]]
"""Closed intervals, sorted and disjoint."""


def overlap(a: Lifetime, b: Lifetime) -> bool:
    short, long = (a, b) if len(a) < len(b) else (b, a)
    for start, end in short:
        after = bisect_left(long, (end + 1,))
        if after and long[after - 1][1] >= start:
            return True
    return False


def join(a: Lifetime, b: Lifetime) -> Lifetime:
    """The union of two lifetimes that do not overlap. It reuses the longer list."""
    short, long = (a, b) if len(a) < len(b) else (b, a)
    for interval in short:
        insort(long, interval)
    return long


@dataclass(slots=True, eq=False)
class _Region:
    parent: _Region | None
    entry: int  # The position in the parent from which this region is entered.
    start: int
    loop_end: int | None = None


class Lifetimes:
    """`of` maps each value to its lifetime; a carry's `output` shares that of its `inner`."""

    def __init__(self, parameters: Sequence[Value], body: Body) -> None:
        self.copies: list[tuple[Value, Expr]] = []
        self.same: dict[Value, Value] = {}
        self.reads: Counter[Value] = Counter()
        self._clock = 0
        self._spans: defaultdict[Value, Lifetime] = defaultdict(list)
        self._definitions: dict[Value, tuple[_Region, int]] = {}
        self._uses: list[tuple[Value, _Region, int]] = []
        self._deferred: list[tuple[Body, _Region, int]] = []
        self._carries: Sequence[Value] = ()
        top = _Region(None, 0, 0)
        self._define(parameters, top)
        self._enclosed(body, top)
        for use in self._uses:
            self._reach(*use)
        self.of = {value: _merged(spans) for value, spans in self._spans.items()}

    def _tick(self) -> int:
        self._clock += 1
        return self._clock

    def _use(self, exprs: Iterable[Expr], region: _Region) -> int:
        now = self._tick()
        self._uses += [(value, region, now) for value in values_in(exprs)]
        return now

    def _define(self, values: Iterable[Value], region: _Region) -> None:
        now = self._tick()
        for value in values:
            self._definitions[value] = region, now
            self._spans[self.same.get(value, value)].append((now, now))

    def _copy(self, targets: Sequence[Value], sources: Sequence[Expr], region: _Region) -> int:
        self._use(sources, region)
        now = self._tick()
        for target, source in zip(targets, sources, strict=False):
            self._spans[target].append((now, now))
            self.copies.append((target, source))
        return now

    def _enclosed(self, body: Body, region: _Region) -> None:
        """A function's or a loop's body, and then the arms that jump out of it."""
        outer, self._deferred = self._deferred, []
        self._body(body, region, ())
        for arm, parent, entry in self._deferred:
            self._body(arm, _Region(parent, entry, self._tick()), ())
        self._deferred = outer

    def _body(self, body: Body, region: _Region, outputs: Sequence[Value]) -> None:
        for statement in body.statements:
            self._statement(statement, region)
        targets = self._carries if body.exit.kind in ("continue", "break") else outputs
        self._copy(targets, body.exit.operands, region)

    def _statement(self, statement: FlowStatement, region: _Region) -> None:
        if isinstance(statement, LoopStatement):
            self._loop(statement, region)
        else:
            entry = self._use(statement.operands, region)
        if isinstance(statement, IfStatement):
            for arm in statement.bodies:
                if arm.exit.kind == "yield":
                    self._body(arm, _Region(region, entry, self._tick()), statement.outputs)
                else:
                    self._deferred.append((arm, region, entry))
        self._define(statement.outputs, region)
        if isinstance(statement, WithStatement):
            self._body(statement.bodies[0], region, ())

    def _loop(self, loop: LoopStatement, region: _Region) -> None:
        count = len(loop.inners)
        initials = loop.operands[:count]
        initialised = self._copy(loop.inners, initials, region)
        # The iterable is read after the carries are set, so it can read them in place of their
        # initial values, which then need no variable of their own.
        current = {v: k for v, k in zip(initials, loop.inners, strict=True) if type(v) is Value}
        loop.operands[count:] = [substitute(over, current) for over in loop.operands[count:]]
        inners = set(loop.inners)
        entry = self._use([v for v in values_in(loop.operands[count:]) if v not in inners], region)
        inside = _Region(region, entry, self._tick())
        self._define([*loop.inners, *loop.targets], inside)
        for inner, output in zip(loop.inners, loop.outputs, strict=True):
            self._spans[inner].append((initialised, self._clock))
            self.same[output] = inner
        outer, self._carries = self._carries, loop.inners
        self._enclosed(loop.bodies[0], inside)
        self._carries, inside.loop_end = outer, self._tick()

    def _reach(self, value: Value, region: _Region, position: int) -> None:
        """Keep the value alive from its definition to one use."""
        self.reads[value] += 1
        defining, defined = self._definitions.get(value, (None, 0))
        spans = self._spans[self.same.get(value, value)]
        while region is not defining:
            if region.parent is None:
                raise ValueError(
                    f"the graph reads {value.hint or 'a value'!r} but never defines it"
                )
            spans.append((region.start, region.loop_end or position))
            region, position = region.parent, region.entry
        spans.append((defined, position))


def _merged(spans: Lifetime) -> Lifetime:
    merged: Lifetime = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
