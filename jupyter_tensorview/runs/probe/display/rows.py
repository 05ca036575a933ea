"""Nests the statements of a run as rows, with its values beside them, for text and HTML."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ....document.words import format_count
from ....graphs.display.document import CodeFold, GraphDocument
from ....graphs.snapshot import Statement
from .document import CodeRow, CommentRow, FoldRow, ProgramRow, ValueSummary
from .phrases import place_of

#: In a long stretch with no modules, only this many statements either side of a mark are unfolded.
_NEAR, _LONG = 10, 70
_MOST_ARGUMENTS = 8
_WIDEST_COLUMNS = (26, 22, 26)
_URGENCY = {"inf": 1, "nan": 2}


@dataclass(frozen=True)
class ProgramRows:
    program: GraphDocument
    values: Sequence[ValueSummary]
    #: For each blamed statement, a row that holds just its mark.
    marks: Mapping[int, CodeRow]
    unfold_text: bool

    def rows(self, argument_count: int) -> tuple[ProgramRow, ...]:
        (whole,) = self.program.segments
        return *self._arguments(argument_count), *self._contents(replace(whole, start=1), "")

    def _arguments(self, count: int) -> Iterator[ProgramRow]:
        symbols = self.program.statements[0].defines[:_MOST_ARGUMENTS]
        for symbol in symbols:
            yield CodeRow(self.program.symbols[symbol].name, self.values[symbol])
        if count > len(symbols):
            yield CommentRow(f"… {format_count(count - len(symbols), 'more argument')}")

    def _contents(self, fold: CodeFold, parent: str) -> Iterator[ProgramRow]:
        start = fold.start
        for child in fold.children:
            yield from self._stretch(range(start, child.start), parent)
            yield self._module(child, parent)
            start = child.stop
        yield from self._stretch(range(start, fold.stop), parent)

    def _module(self, fold: CodeFold, parent: str) -> FoldRow:
        inner = fold.name if fold.repeats == 1 else parent
        kind = f"{fold.kind} ×{fold.repeats}".strip() if fold.repeats > 1 else fold.kind
        note = ", ".join(filter(None, [kind, format_count(fold.size, "op")]))
        rows, last = tuple(self._contents(fold, inner)), self._last_result(fold.stop)
        name = _relative(fold.name, parent)
        return FoldRow(name, note, rows, fold.open, fold.open or self.unfold_text, last)

    def _stretch(self, span: range, parent: str) -> Iterator[ProgramRow]:
        if len(span) <= _LONG:
            yield from self._lines(span, parent)
            return
        centres = [number for number in span if number in self.marks] or [span.start]
        shown = [n for n in span if min(abs(n - c) for c in centres) <= _NEAR or n > span.stop - 4]
        start = position = span.start
        for number in (*shown, span.stop):
            if number - position > _NEAR:
                yield from self._lines(range(start, position), parent)
                yield self._unnamed_fold(range(position, number), parent)
                start = number
            position = number + 1
        yield from self._lines(range(start, span.stop), parent)

    def _unnamed_fold(self, span: range, parent: str) -> FoldRow:
        size = sum(self.program.statements[number].omitted or 1 for number in span)
        rows, last = tuple(self._lines(span, parent)), self._last_result(span.stop)
        return FoldRow("", format_count(size, "op"), rows, False, self.unfold_text, last)

    def _lines(self, span: range, parent: str) -> Iterator[ProgramRow]:
        previous = ""
        for number in span:
            statement = self.program.statements[number]
            if statement.omitted:
                yield CommentRow(statement.text.strip().removeprefix("# "))
                previous = ""
                continue
            source = _source(statement, parent) if statement.keys else previous
            if source and source != previous:
                yield CommentRow(source)
            previous = source
            summary = self._summary(statement.defines if statement.keys else statement.uses)
            row = self.marks.get(number, CodeRow(""))
            yield replace(row, text=statement.text.strip(), summary=summary)

    def _last_result(self, stop: int) -> ValueSummary | None:
        last = self.program.statements[stop - 1]
        return None if last.omitted else self._summary(last.defines)

    def _summary(self, symbols: Sequence[int]) -> ValueSummary | None:
        """Of the first value, unless another raises an alarm."""
        values = (self.values[symbol] for symbol in symbols)
        return max(values, key=lambda value: _URGENCY.get(value.tone, 0), default=None)


def columns_of(headings: Sequence[str], rows: Sequence[ProgramRow]) -> tuple[tuple[str, int], ...]:
    """Each heading with the width of its column."""
    columns = zip(headings, *(summary.cells for summary in _summaries(rows)), strict=True)
    return tuple(
        (column[0], min(max(map(len, column)), most))
        for column, most in zip(columns, _WIDEST_COLUMNS, strict=True)
    )


def _summaries(rows: Sequence[ProgramRow]) -> Iterator[ValueSummary]:
    for row in rows:
        if isinstance(row, CodeRow | FoldRow) and row.summary:
            yield row.summary
        if isinstance(row, FoldRow):
            yield from _summaries(row.rows)


def _relative(path: str, parent: str) -> str:
    return "" if path == parent else path.removeprefix(f"{parent}.") if parent else path


def _source(statement: Statement, parent: str) -> str:
    module = _relative(statement.scope.path, parent) if statement.scope else ""
    where = " · ".join(filter(None, [module, place_of(statement.location)]))
    return f"{where}  {statement.location.text}".strip() if statement.location else where
