"""A table as data for the extension. ``schema/table.json`` describes it."""

from __future__ import annotations

import math

from ..line import Span, line_payload
from ..payload import Json, present
from ..tensor.payload import tensor_payload
from ..words import printable
from .document import TableDocument, TableEntry, TableGap, TableRow


def table_payload(table: TableDocument) -> Json:
    columns = [
        {"title": column.title, **present(figures=column.numeric)} for column in table.columns
    ]
    return {"columns": columns, "entries": list(map(_entry, table.entries))}


def _entry(entry: TableEntry) -> Json:
    if isinstance(entry, TableRow):
        return _row(entry)
    summary = line_payload(entry.summary)
    if isinstance(entry, TableGap):
        return {"summary": summary}
    return present(summary=summary, entries=list(map(_entry, entry.entries)), open=entry.open)


def _row(row: TableRow) -> Json:
    histogram, digits = row.histogram, row.digits
    links = [
        {"column": column, "index": list(cell.index)}
        for column, cell in enumerate(row.cells)
        if isinstance(cell, Span) and cell.index
    ]
    written = present(
        cells=list(map(printable, row.texts)),
        order=list(map(_as_double, row.order)),
        counts=histogram and [histogram.below, *histogram.counts, histogram.above],
        remark=printable(row.remark),
        alarm=row.badge and line_payload((Span(row.badge, row.tint),)),
        tinted=row.tint,
        links=links,
        tensor=digits and digits.rich().fits_browser and tensor_payload(digits),
    )
    return written if row.key is None else {**written, "key": row.key}


def _as_double(number: float | None) -> float | None:
    """A number as JSON and a browser can hold it: finite, and not a huge integer."""
    if number is None or (isinstance(number, float) and math.isnan(number)):
        return None
    return number if abs(number) < 2**53 else float(max(min(number, 2**1023), -(2**1023)))
