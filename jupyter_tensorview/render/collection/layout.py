"""Decides what the display of a collection says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...collections.snapshot import CollectionSnapshot, Entry, Gap, PlainRow, Row, RowGroup, Totals
from ...options import Options
from ..line import Line, Span
from ..table.document import TableDocument, TableEntry, TableFold, TableGap
from ..words import format_count
from .document import CollectionDocument, Problem
from .rows import columns_for, findings, plain_row, tensor_row
from .totals import gap_text, has_several_devices, headline, size_phrases

#: A longer table starts with only the first of its folds open.
_OPEN_LINES = 40


def lay_out_collection(snapshot: CollectionSnapshot, options: Options) -> CollectionDocument:
    entries = _EntryLayout(
        options, has_several_devices(snapshot), all_open=len(snapshot.lines) <= _OPEN_LINES
    ).entries(snapshot.entries)
    more = snapshot.problem_count - len(snapshot.problems)
    return CollectionDocument(
        snapshot.type_name,
        " · ".join(headline(snapshot, options)),
        _alarms(snapshot.totals),
        tuple(map(_problem, snapshot.problems)),
        f"… and {more:,} more with NaN or inf" if more else "",
        _table(tuple(entries)),
        snapshot.structure,
    )


def _table(entries: tuple[TableEntry, ...]) -> TableDocument:
    return TableDocument(columns_for(entries), entries)


def _problem(row: Row | PlainRow) -> Problem:
    lines = tuple(finding.line for finding in findings(row))
    return Problem(row.path, lines, row.path if isinstance(row, Row) else None)


def _alarms(totals: Totals, separator: str = " ") -> Line:
    """``NaN in 2 rows`` and ``inf in 1 row``, each after the separator."""
    nan = Span(f"NaN in {format_count(totals.with_nan, 'row')}", "nan")
    inf = Span(f"inf in {format_count(totals.with_inf, 'row')}", "inf")
    return (separator, nan) * bool(totals.with_nan) + (separator, inf) * bool(totals.with_inf)


@dataclass(frozen=True)
class _EntryLayout:
    options: Options
    with_device: bool
    all_open: bool

    def entries(self, entries: Sequence[Entry]) -> Iterator[TableEntry]:
        first = next((entry for entry in entries if isinstance(entry, RowGroup)), None)
        for entry in entries:
            match entry:
                case Row():
                    yield tensor_row(entry, self.options, self.with_device)
                case PlainRow():
                    yield plain_row(entry)
                case Gap():
                    yield TableGap((Span(gap_text(entry), "faint"), *_alarms(entry.totals, " · ")))
                case RowGroup():
                    yield self._fold(entry, open=self.all_open or entry is first)

    def _fold(self, group: RowGroup, open: bool) -> TableFold:
        facts = " · ".join(filter(None, [group.type_name, *size_phrases(group.totals)]))
        summary = (Span(group.path, "strong"), " ", Span(facts, "faint"), *_alarms(group.totals))
        return TableFold(summary, tuple(self.entries(group.entries)), open, prefix=group.path)
