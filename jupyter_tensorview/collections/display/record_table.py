"""Lays out a list of records, such as a training history, with a row for each record."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Literal

from ...document.line import Span
from ...document.table import Cell, Table, TableColumn, TableEntry, TableGap, TableRow
from ...document.words import format_count, format_shape, shortened
from ...tensors.display.statistics import format_range
from ..records import field_of
from ..snapshot import Gap, PlainRow, Row, RowGroup, unfolded
from .findings import NAMES, findings
from .rows import CollectionRows, inline_digits
from .totals import alarms, count_records, gap_line

#: How many records are listed, half from each end: of the whole collection, and of a list in it.
_LISTED, _LISTED_INSIDE = 40, 10
_MOST_ON_REQUEST = 1000
#: Of the records with NaN or inf, this many are listed wherever they are.
_FIRST_PROBLEMS = 3
_DECIMALS = 4
#: Between these magnitudes a float has enough digits, and few enough, without an exponent.
_FIXED = 1e-3, 1e6
_LONGEST_CELL = 60

Field = Row | PlainRow


def records_row(records: RowGroup, rows: CollectionRows) -> TableRow:
    """The row of a list inside a collection, with the table of its records under it."""
    said = (f"{records.type_name} of {count_records(records)}", *alarms(records.totals))
    return TableRow((records.path, said), blocks=(records_table(records, rows),), open=True)


def records_table(records: RowGroup, rows: CollectionRows) -> Table:
    entries = records.entries
    fields = {at: _fields(each) for at, each in enumerate(entries) if isinstance(each, RowGroup)}
    formats = {
        name: _float_format([_number(each.get(name)) for each in fields.values()], rows)
        for name in records.fields
    }
    asked = min(rows.options.threshold or 0, _MOST_ON_REQUEST)
    ends = max(_LISTED_INSIDE if records.path else _LISTED, asked) // 2
    marked = [at for at, each in enumerate(entries) if _worst([each])][:_FIRST_PROBLEMS]

    def row(at: int) -> TableRow:
        record = entries[at]
        assert not isinstance(record, Gap)
        if not isinstance(record, RowGroup):
            return rows.row(record, hidden=False)
        return _record_row(record, fields[at], formats, rows, is_open=at in marked)

    def is_cut(at: int) -> bool:
        is_inner = ends <= at < len(entries) - ends
        return is_inner and at not in marked and not isinstance(entries[at], Gap)

    listed: list[TableEntry] = []
    for cut, grouped in groupby(range(len(entries)), is_cut):
        run = list(grouped)
        if cut:
            said = (Span(format_count(len(run), "more record"), "faint"),)
            listed.append(TableGap((Span("… ", "faint"), *said), partial(map, row, run), 0, said))
            continue
        for at in run:
            entry = entries[at]
            listed.append(TableGap(gap_line(entry)) if isinstance(entry, Gap) else row(at))
    # A narrow window keeps the figures.
    headings = (
        TableColumn(shortened(name, _LONGEST_CELL), bool(spec), None if spec else 1)
        for name, spec in formats.items()
    )
    return Table((TableColumn("record"), *headings), tuple(listed))


def _float_format(numbers: Sequence[float | None], rows: CollectionRows) -> str:
    """One for all of a column, so that its digits line up. Empty if it has no number."""
    if all(number is None for number in numbers):
        return ""
    sizes = [abs(each) for each in numbers if isinstance(each, float) and 0 < abs(each) < math.inf]
    decimals = _DECIMALS if rows.options.precision is None else rows.options.precision
    is_fixed = all(_FIXED[0] <= size < _FIXED[1] for size in sizes)
    return f".{decimals}{'f' if is_fixed else 'e'}"


def _fields(record: RowGroup) -> dict[str, Field]:
    lines = (line for line in unfolded(record.entries) if not isinstance(line, Gap))
    return {field_of(line.path, record.path): line for line in lines}


def _number(field: Field | None) -> float | None:
    if not isinstance(field, Row):
        return field.number if field else None
    statistics = field.analysis.statistics if field.analysis else None
    if statistics is None or field.metadata.size != 1 or field.metadata.kind == "complex":
        return None
    if statistics.moments:
        high = statistics.moments.high
        return high if isinstance(high, int) else float(high)
    if statistics.has_nonfinite:
        sign = "-" if statistics.negative_inf.count else ""
        return float("nan" if statistics.nan.count else f"{sign}inf")
    return None


def _worst(entries: Sequence[Field | Gap | RowGroup]) -> Literal["", "nan", "inf"]:
    lines = (line for line in unfolded(tuple(entries)) if not isinstance(line, Gap))
    kinds = {finding.kind for line in lines for finding in findings(line)}
    return next((kind for kind in NAMES if kind in kinds), "")


def _record_row(
    record: RowGroup,
    fields: Mapping[str, Field],
    formats: Mapping[str, str],
    rows: CollectionRows,
    is_open: bool,
) -> TableRow:
    """It opens to the usual rows of the fields that their cells do not show whole."""
    cells = (_cell(fields.get(name), spec, rows) for name, spec in formats.items())
    rest = tuple(rows.row(each, False) for each in fields.values() if not _is_whole(each, rows))
    return TableRow(
        (record.path, *cells),
        (None, *(_number(fields.get(name)) for name in formats)),
        tint=_worst([record]),
        blocks=(Table(rows.columns, rest),) if rest else (),
        open=is_open and bool(rest),
    )


def _is_whole(field: Field, rows: CollectionRows) -> bool:
    if isinstance(field, PlainRow):
        return len(field.full_text or field.text) <= _LONGEST_CELL
    return _number(field) is not None or inline_digits(field, rows.options) is not None


def _cell(field: Field | None, float_format: str, rows: CollectionRows) -> Cell:
    if field is None:
        return ""
    number, tone = _number(field), _worst([field])
    if isinstance(number, float):
        text = format(number, float_format)
    elif isinstance(field, PlainRow):
        text = shortened(field.text, _LONGEST_CELL)
    elif number is not None:
        text = str(bool(number) if field.metadata.kind == "bool" else number)
    else:
        text = inline_digits(field, rows.options) or _summary(field)
    return Span(text, tone) if tone else text


def _summary(row: Row) -> str:
    statistics = row.analysis.statistics if row.analysis else None
    said = [format_shape(row.metadata.shape)]
    if statistics and statistics.moments:
        said.append(" to ".join(format_range(statistics.moments.low, statistics.moments.high)))
    if statistics and not statistics.exact:
        said.append("(sampled)")
    return " ".join([*said, *(finding.label for finding in findings(row))])
