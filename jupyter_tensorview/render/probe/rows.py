"""Lays a run out as a tree of rows, which the text and the HTML then write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...graphs.snapshot import Fold, Statement
from ...runs.reading import Reading
from ...runs.snapshot import Finding, RunSnapshot
from ..words import format_count
from .phrases import gap_text, place_of

#: In a long stretch with no modules, only this many statements either side of a mark are unfolded.
_NEAR, _LONG = 10, 70
_MOST_ARGUMENTS = 8


@dataclass(frozen=True)
class Summary:
    type: str
    reading: Reading
    tone: str


@dataclass(frozen=True)
class Code:
    text: str
    summary: Summary | None = None
    finding: Finding | None = None


@dataclass(frozen=True)
class Remark:
    """A source line or a gap."""

    text: str


@dataclass(frozen=True)
class Group:
    name: str
    note: str
    rows: Sequence[Row]
    open: bool
    summary: Summary | None


Row = Code | Remark | Group


def tones_of(snapshot: RunSnapshot) -> list[str]:
    """For each symbol "nan", "inf" or "". What is excused, as a mask is, raises no alarm."""
    blamed = {finding.kind for finding in snapshot.findings}
    infinite = {n for finding in snapshot.findings if finding.kind == "inf" for n in finding.path}
    return [
        "nan"
        if reading.nan and "nan" in blamed
        else "inf"
        if number in infinite or (reading.positive_inf and "inf" in blamed)
        else ""
        for number, reading in enumerate(snapshot.readings)
    ]


def rows_of(snapshot: RunSnapshot) -> list[Row]:
    layout = _Layout(snapshot)
    (whole,) = snapshot.graph.segments
    return [*layout.arguments(), *layout.contents(replace(whole, start=1), "")]


class _Layout:
    def __init__(self, snapshot: RunSnapshot) -> None:
        self._snapshot, self._statements = snapshot, snapshot.graph.statements
        alarming = [finding for finding in snapshot.findings if finding.kind != "mask"]
        self._marks = {finding.statement: finding for finding in reversed(alarming)}
        self._tones = tones_of(snapshot)

    def arguments(self) -> Iterator[Row]:
        graph, numbers = self._snapshot.graph, self._statements[0].defines[:_MOST_ARGUMENTS]
        for number in numbers:
            yield Code(graph.symbols[number].name, self._summary([number]))
        rest = (graph.facts.input_count if graph.facts else 0) - len(numbers)
        if rest > 0:
            yield Remark(f"… {format_count(rest, 'more argument')}")

    def contents(self, fold: Fold, parent: str) -> Iterator[Row]:
        start = fold.start
        for child in fold.children:
            yield from self._stretch(range(start, child.start), parent)
            yield self._module(child, parent)
            start = child.stop
        yield from self._stretch(range(start, fold.stop), parent)

    def _module(self, fold: Fold, parent: str) -> Group:
        inner = fold.name if fold.repeats == 1 else parent
        kind = f"{fold.kind} ×{fold.repeats}".strip() if fold.repeats > 1 else fold.kind
        note = ", ".join(filter(None, [kind, format_count(fold.size, "op")]))
        rows = [*self.contents(fold, inner)]
        last = self._last(range(fold.start, fold.stop))
        return Group(_relative(fold.name, parent), note, rows, fold.open, last)

    def _stretch(self, span: range, parent: str) -> Iterator[Row]:
        if len(span) <= _LONG:
            yield from self._lines(span, parent)
            return
        centres = [number for number in span if number in self._marks] or [span.start]
        shown = [n for n in span if min(abs(n - c) for c in centres) <= _NEAR or n > span.stop - 4]
        start = position = span.start
        for number in (*shown, span.stop):
            if number - position > _NEAR:
                yield from self._lines(range(start, position), parent)
                yield self._tucked(range(position, number), parent)
                start = number
            position = number + 1
        yield from self._lines(range(start, span.stop), parent)

    def _tucked(self, span: range, parent: str) -> Group:
        size = sum(self._statements[number].omitted or 1 for number in span)
        rows = [*self._lines(span, parent)]
        return Group("", format_count(size, "op"), rows, False, self._last(span))

    def _lines(self, span: range, parent: str) -> Iterator[Row]:
        previous = ""
        for number in span:
            statement = self._statements[number]
            if statement.omitted:
                yield Remark(gap_text(self._snapshot, number))
                previous = ""
                continue
            source = _source(statement, parent) if statement.keys else previous
            if source and source != previous:
                yield Remark(source)
            previous = source
            values = statement.defines if statement.keys else statement.uses
            yield Code(statement.text.strip(), self._summary(values), self._marks.get(number))

    def _last(self, span: range) -> Summary | None:
        last = self._statements[span.stop - 1]
        return None if last.omitted else self._summary(last.defines)

    def _summary(self, symbols: Sequence[int]) -> Summary | None:
        """Of the first value, unless another has NaN or inf."""
        chosen = max(symbols, key=lambda n: ("", "inf", "nan").index(self._tones[n]), default=None)
        if chosen is None:
            return None
        type = self._snapshot.graph.symbols[chosen].type
        return Summary(type, self._snapshot.readings[chosen], self._tones[chosen])


def _relative(path: str, parent: str) -> str:
    return "" if path == parent else path.removeprefix(f"{parent}.") if parent else path


def _source(statement: Statement, parent: str) -> str:
    module = _relative(statement.scope.path, parent) if statement.scope else ""
    where = " · ".join(filter(None, [module, place_of(statement.location)]))
    return f"{where}  {statement.location.text}".strip() if statement.location else where
