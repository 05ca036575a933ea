"""Decides what the display of a collection says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from textwrap import indent

from ...document.line import Line, Span
from ...document.table.document import TableDocument, TableEntry, TableFold, TableGap, TableRow
from ...document.words import format_count, format_index
from ...options import Options
from ...tensors.display.statistics import format_statistic
from ...tensors.display.tensor_layout import lay_out_tensor
from ..snapshot import CollectionSnapshot, Entry, Gap, MoreDigits, PlainRow, Row, RowGroup, Totals
from .document import CollectionDocument, Problem
from .findings import findings
from .rows import CollectionRows, rows_for
from .small import lay_out_small
from .totals import gap_text, headline, size_phrases

#: A longer table starts with only the first of its folds open.
_OPEN_LINES = 40
#: Where any path is longer than this, rows leave out the path of their fold.
_LONG_PATH = 24


def lay_out_collection(snapshot: CollectionSnapshot, options: Options) -> CollectionDocument:
    lines, rows = snapshot.lines, rows_for(snapshot, options)
    layout = _EntryLayout(
        rows,
        all_open=len(lines) <= _OPEN_LINES,
        shortens=any(len(line.path or "") > _LONG_PATH for line in lines),
    )
    problems, more = tuple(map(_problem, snapshot.problems)), snapshot.problem_count
    more -= len(problems)
    outlier = None if layout.all_open else snapshot.outlier
    return CollectionDocument(
        snapshot.type_name,
        " · ".join(headline(snapshot, options)),
        _alarms(snapshot.totals),
        problems + ((_outlier(outlier),) if outlier else ()),
        f"… and {more:,} more with NaN or inf" if more else "",
        TableDocument(rows.columns, tuple(layout.entries(snapshot.entries, "", hidden=False))),
        structure=snapshot.structure,
        digits=_more_digits(snapshot.more_digits, options),
        small=lay_out_small(snapshot, problems, options),
    )


def _problem(row: Row | PlainRow) -> Problem:
    lines = tuple(finding.line for finding in findings(row))
    return Problem(row.path, lines, row.path if isinstance(row, Row) else None)


def _outlier(row: Row) -> Problem:
    assert row.analysis and row.analysis.statistics.moments
    statistics, moments = row.analysis.statistics, row.analysis.statistics.moments
    is_low = abs(moments.low) > abs(moments.high)
    value, index = (
        (moments.low, statistics.low_at) if is_low else (moments.high, statistics.high_at)
    )
    place = (" at ", Span(format_index(index), index=index)) if index else ()
    said = Span(", far beyond the values of other rows", "faint")
    return Problem(row.path, ((format_statistic(value), *place, said),), row.path)


def _more_digits(digits: MoreDigits, options: Options) -> str | None:
    if not digits.by_path:
        return None
    plain = replace(options, trailer="off")
    texts = [
        f"{path}:\n{indent(lay_out_tensor(snapshot, plain).plain().literal, '  ')}"
        for path, snapshot in digits.by_path
    ]
    rest = f"… and {format_count(digits.left_out, 'more tensor')}: view them one at a time"
    return "\n".join(texts + [rest] * bool(digits.left_out))


def _alarms(totals: Totals, separator: str = " ") -> Line:
    """``NaN in 2 rows`` and ``inf in 1 row``, each after the separator."""
    nan = Span(f"NaN in {format_count(totals.with_nan, 'row')}", "nan")
    inf = Span(f"inf in {format_count(totals.with_inf, 'row')}", "inf")
    return (separator, nan) * bool(totals.with_nan) + (separator, inf) * bool(totals.with_inf)


def _fold_summary(name: str, type_name: str, totals: Totals) -> Line:
    facts = " · ".join(filter(None, [type_name, *size_phrases(totals)]))
    return (Span(name, "strong"), " ", Span(facts, "faint"), *_alarms(totals))


@dataclass(frozen=True)
class _EntryLayout:
    rows: CollectionRows
    all_open: bool
    shortens: bool

    def entries(self, entries: Sequence[Entry], prefix: str, hidden: bool) -> Iterator[TableEntry]:
        """The entries of a fold, which are `hidden` if that or an outer one starts closed."""
        first = next((entry for entry in entries if isinstance(entry, RowGroup)), None)
        for entry in entries:
            if isinstance(entry, Gap):
                yield self._gap(entry, prefix)
            elif isinstance(entry, RowGroup):
                is_open = self.all_open or entry is first
                inner = entry.path * self.shortens
                yield TableFold(
                    _fold_summary(entry.path, entry.type_name, entry.totals),
                    tuple(self.entries(entry.entries, inner, hidden or not is_open)),
                    is_open,
                    prefix=inner,
                )
            else:
                yield self.rows.row(entry, hidden)

    def _gap(self, gap: Gap, prefix: str) -> TableGap:
        summary = (Span(gap_text(gap), "faint"), *_alarms(gap.totals, " · "))
        if not gap.rows:
            return TableGap(summary)
        ends = dict.fromkeys([gap.rows[0].path, gap.rows[-1].path])
        return TableGap(
            summary,
            partial(self._saved_rows, gap),
            gap.unsaved,
            _fold_summary(gap.path or " … ".join(ends), "", gap.totals),
            gap.path * self.shortens if gap.path else prefix,
        )

    def _saved_rows(self, gap: Gap) -> Iterator[TableRow]:
        return (self.rows.row(row, hidden=True) for row in gap.rows)
