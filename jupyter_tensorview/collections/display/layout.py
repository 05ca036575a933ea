"""Decides what the display of a collection says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from textwrap import indent

from ...document.line import Line, Span, line_text
from ...document.report import (
    ByMedium,
    Callout,
    Headline,
    Paragraph,
    Preformatted,
    Report,
    Section,
)
from ...document.table import Table, TableEntry, TableFold, TableGap, TableRow
from ...document.words import format_count, format_index
from ...options import Options
from ...tensors.display.statistics import format_statistic
from ...tensors.display.tensor_layout import lay_out_tensor
from ..folding import line_count
from ..snapshot import CollectionSnapshot, Entry, Gap, MoreDigits, PlainRow, Row, RowGroup, Totals
from .findings import Problem, findings
from .layer_tree import layer_table
from .record_table import records_row, records_table
from .rows import CollectionRows, rows_for
from .small import lay_out_small
from .totals import alarms, gap_line, headline, size_phrases, with_settings

#: A longer table starts with only the first of its folds open.
_OPEN_LINES = 40
#: Where any path is longer than this, rows leave out the path of their fold.
_LONG_PATH = 24


def lay_out_collection(snapshot: CollectionSnapshot, options: Options) -> Report:
    problems = tuple(map(_problem, snapshot.problems))
    is_short = line_count(snapshot.entries) <= _OPEN_LINES
    outliers = [_outlier(snapshot.outlier)] if snapshot.outlier and not is_short else []
    texts = {"more digits": _more_digits(snapshot.more_digits, options), "repr": snapshot.structure}
    folds = tuple(
        Section((Span(label, "faint"),), (Preformatted(text),))
        for label, text in texts.items()
        if text
    )
    blocks = _head(snapshot, [*problems, *outliers], options), _table(snapshot, options, is_short)
    report = Report((*blocks, ByMedium((), folds)) if folds else blocks)
    small = lay_out_small(snapshot, problems, options, report)
    return Report((small,)) if small else report


def _head(snapshot: CollectionSnapshot, problems: Sequence[Problem], options: Options) -> ByMedium:
    """The totals, and under them the rows that have something wrong."""
    name = with_settings(snapshot.type_name, snapshot.settings)
    facts = " · ".join(headline(snapshot, options))
    text = [Paragraph((f"{name}: {facts}",))]
    text += (
        Paragraph((f"! {each.path}: {'; '.join(map(line_text, each.findings))}",))
        for each in problems
    )
    named = [Paragraph(each.line, each.key) for each in problems]
    if more := snapshot.problem_count - len(snapshot.problems):
        rest = Paragraph((Span(f"… and {more:,} more with NaN or inf", "faint"),))
        text.append(rest)
        named.append(rest)
    title = Headline((Span(name, "strong"), " ", Span(facts, "faint"), *alarms(snapshot.totals)))
    return ByMedium(tuple(text), (title, Callout("", tuple(named))) if named else (title,))


def _table(snapshot: CollectionSnapshot, options: Options, is_short: bool) -> Table:
    rows = rows_for(snapshot, options)
    if snapshot.records:
        return records_table(snapshot.records, rows)
    if snapshot.has_layers:
        return layer_table(snapshot, rows)
    shortens = any(len(line.path or "") > _LONG_PATH for line in snapshot.lines)
    layout = _EntryLayout(rows, all_open=is_short, shortens=shortens)
    return Table(rows.columns, tuple(layout.entries(snapshot.entries, "", hidden=False)))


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
    if digits.left_out:
        more = format_count(digits.left_out, "more tensor")
        texts.append(f"… and {more}: view them one at a time")
    return "\n".join(texts)


def _fold_summary(name: str, type_name: str, totals: Totals) -> Line:
    facts = " · ".join(filter(None, [type_name, *size_phrases(totals)]))
    return (Span(name, "strong"), " ", Span(facts, "faint"), *alarms(totals))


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
            elif isinstance(entry, RowGroup) and entry.fields:
                yield records_row(entry, self.rows)
            elif isinstance(entry, RowGroup):
                is_open = self.all_open or entry is first
                inner = entry.path if self.shortens else ""
                name = with_settings(entry.type_name, entry.settings)
                yield TableFold(
                    _fold_summary(entry.path, name, entry.totals),
                    tuple(self.entries(entry.entries, inner, hidden or not is_open)),
                    is_open,
                    prefix=inner,
                )
            else:
                yield self.rows.row(entry, hidden)

    def _gap(self, gap: Gap, prefix: str) -> TableGap:
        summary = gap_line(gap)
        if not gap.rows:
            return TableGap(summary)
        ends = dict.fromkeys([gap.rows[0].path, gap.rows[-1].path])
        return TableGap(
            summary,
            partial(self._saved_rows, gap),
            gap.unsaved,
            _fold_summary(gap.path or " … ".join(ends), "", gap.totals),
            gap.path if gap.path and self.shortens else prefix,
        )

    def _saved_rows(self, gap: Gap) -> Iterator[TableRow]:
        return (self.rows.row(row, hidden=True) for row in gap.rows)
