"""A table as data for the extension. ``schema/table.json`` describes it."""

from __future__ import annotations

import base64
import json
import re
import zlib
from dataclasses import dataclass, field

import numpy as np

from ..line import Span, line_payload
from ..payload import Json, present
from ..words import printable, printable_lines
from .document import (
    MOST_SAVED_ROWS,
    Cell,
    TableDocument,
    TableEntry,
    TableGap,
    TableRow,
    cell_line,
)

#: A histogram takes as many bytes as the rest of its row, so later saved rows go without.
_MOST_SAVED_HISTOGRAMS = 1000
#: From this many rows, the digits of the values to sort by would be much of the payload.
_FEWEST_RANKED = 32
_NUMBER = re.compile(r"\s*[-+]?(\.?\d|inf)")


def table_payload(table: TableDocument) -> Json:
    columns = [
        {
            "title": printable(column.title),
            **present(figures=column.numeric, priority=column.priority, wraps=column.wraps),
        }
        for column in table.columns
    ]
    writer = _EntryWriter()
    entries = list(map(writer.entry, table.entries))
    if len(writer.rows) >= _FEWEST_RANKED:
        for column in range(len(columns)):
            _rank(writer.rows, column, len(columns))
    saved = _packed(writer.saved) if writer.saved else None
    return {"columns": columns, "entries": entries, **present(saved=saved)}


@dataclass
class _EntryWriter:
    """Writes entries, and collects the rows that gaps stand for."""

    rows: list[Json] = field(default_factory=list)
    saved: list[Json] = field(default_factory=list)
    #: How many rows are saved, with those under other rows.
    count: int = 0
    #: How many gaps are around the entry that is being written.
    depth: int = 0

    def entry(self, entry: TableEntry) -> Json:
        if isinstance(entry, TableRow):
            return self._row(entry)
        summary, prefix = line_payload(entry.summary), printable(entry.prefix)
        if isinstance(entry, TableGap):
            return {"summary": summary, **present(saved=self._save(entry), prefix=prefix)}
        entries = list(map(self.entry, entry.entries))
        return present(summary=summary, entries=entries, open=entry.open, prefix=prefix)

    def _save(self, gap: TableGap) -> Json | None:
        if gap.rows is None:
            return None
        written, unsaved = [], gap.unsaved
        self.depth += 1
        for row in gap.rows():
            if self.count < MOST_SAVED_ROWS:
                written.append(self._row(row))
            else:
                unsaved += 1
        self.depth -= 1
        start = len(self.saved)
        self.saved += written
        summary = present(summary=line_payload(gap.fold_summary), inline=gap.unfolds)
        return {"start": start, "stop": len(self.saved), "unsaved": unsaved, **summary}

    def _row(self, row: TableRow) -> Json:
        self.count += self.depth > 0
        histogram = None if self.depth and self.count > _MOST_SAVED_HISTOGRAMS else row.histogram
        detail = row.detail
        links = [
            {"column": column, "index": list(cell.index)}
            for column, cell in enumerate(row.cells)
            if isinstance(cell, Span) and cell.index
        ]
        written = present(
            cells=list(map(_cell, row.cells)),
            order=list(map(_as_double, row.order)),
            counts=histogram and [histogram.below, *histogram.counts, histogram.above],
            remark=printable(row.remark),
            alarm=row.badge and line_payload((Span(row.badge, row.tint),)),
            tinted=row.tint,
            links=links,
            detail=detail
            and present(text=printable_lines(detail.text), label=detail.label, open=detail.open),
            tensor=row.digits and row.digits.to_json(),
            code=printable(row.key_label),
            label=printable(row.label),
            children=list(map(self.entry, row.children)),
            blocks=[block.to_json() for block in row.blocks],
            open=row.open,
            sums=row.is_summary,
        )
        # The empty string is a name too: that of a whole module.
        if row.key is not None:
            written["key"] = row.key
        if row.fetch is not None:
            written["fetch"] = row.fetch
        self.rows.append(written)
        return written


def _rank(rows: list[Json], column: int, width: int) -> None:
    """Replaces a column's fractions by their ranks, which sort alike in a fifth of the bytes."""
    orders = []
    for row in rows:
        order, cells = row.get("order", ()), row["cells"]
        if column < len(order) and order[column] is not None:
            orders.append(order)
        elif column < len(cells) - (len(cells) < width) and _may_be_number(cells[column]):
            return  # it sorts by its text, which no rank compares with
    values, ranks = np.unique([order[column] for order in orders], return_inverse=True)
    if (values % 1).any():
        for order, rank in zip(orders, ranks.tolist(), strict=True):
            order[column] = rank


def _may_be_number(cell: object) -> bool:
    return not isinstance(cell, str) or _NUMBER.match(cell) is not None


def _cell(cell: Cell) -> str | list[Json | str]:
    text = cell.text if isinstance(cell, Span) and not cell.tone else cell
    return printable(text) if isinstance(text, str) else line_payload(cell_line(cell))


def _packed(rows: list[Json]) -> str:
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    packed = packer.compress(json.dumps(rows, separators=(",", ":")).encode()) + packer.flush()
    return base64.b64encode(packed).decode()


def _as_double(number: float | None) -> float | None:
    """A number as JSON and a browser can hold it: finite, and not a huge integer."""
    if number is None or abs(number) < 2**53:
        return number
    return float(max(min(number, 2**1023), -(2**1023))) if abs(number) >= 2**53 else None  # NaN
