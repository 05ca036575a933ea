"""A table as data for the extension. ``schema/table.json`` describes it."""

from __future__ import annotations

import base64
import json
import math
import zlib
from dataclasses import replace
from itertools import islice

from ...tensors.display.tensor_payload import tensor_payload
from ..line import Span, line_payload
from ..payload import Json, present
from ..words import printable, printable_lines
from .document import MOST_SAVED_ROWS, TableDocument, TableEntry, TableGap, TableRow

#: A histogram takes as many bytes as the rest of its row, so later saved rows go without.
_MOST_SAVED_HISTOGRAMS = 1000


def table_payload(table: TableDocument) -> Json:
    columns = [
        {"title": column.title, **present(figures=column.numeric)} for column in table.columns
    ]
    saved: list[TableRow] = []
    entries = [_entry(entry, saved) for entry in table.entries]
    return {"columns": columns, "entries": entries, **present(saved=saved and _packed(saved))}


def _entry(entry: TableEntry, saved: list[TableRow]) -> Json:
    """Appends the rows of each gap to `saved`."""
    if isinstance(entry, TableRow):
        return _row(entry)
    summary = line_payload(entry.summary)
    if isinstance(entry, TableGap):
        return {"summary": summary, **_saved_range(entry, saved)}
    entries = [_entry(each, saved) for each in entry.entries]
    return present(
        summary=summary, entries=entries, open=entry.open, prefix=printable(entry.prefix)
    )


def _saved_range(gap: TableGap, saved: list[TableRow]) -> Json:
    if gap.rows is None:
        return {}
    rows, start = iter(gap.rows()), len(saved)
    saved += islice(rows, MOST_SAVED_ROWS - start)
    unsaved = gap.unsaved + sum(1 for _ in rows)
    summary = present(summary=line_payload(gap.fold_summary))
    return present(
        saved={"start": start, "stop": len(saved), "unsaved": unsaved, **summary},
        prefix=printable(gap.prefix),
    )


def _packed(rows: list[TableRow]) -> str:
    written = [
        _row(row if at < _MOST_SAVED_HISTOGRAMS else replace(row, histogram=None))
        for at, row in enumerate(rows)
    ]
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    packed = packer.compress(json.dumps(written, separators=(",", ":")).encode()) + packer.flush()
    return base64.b64encode(packed).decode()


def _row(row: TableRow) -> Json:
    histogram, digits, detail = row.histogram, row.digits, row.detail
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
        detail=detail
        and present(text=printable_lines(detail.text), label=detail.label, open=detail.open),
        tensor=digits and digits.rich().fits_browser and tensor_payload(digits),
    )
    return written if row.key is None else {**written, "key": row.key}


def _as_double(number: float | None) -> float | None:
    """A number as JSON and a browser can hold it: finite, and not a huge integer."""
    if number is None or (isinstance(number, float) and math.isnan(number)):
        return None
    return number if abs(number) < 2**53 else float(max(min(number, 2**1023), -(2**1023)))
