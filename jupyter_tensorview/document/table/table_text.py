"""A table as aligned text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from textwrap import indent

from ..line import line_text
from ..words import printable
from .document import TableColumn, TableDocument, TableEntry, TableGap, TableRow, is_static
from .widths import GUTTER, INDENT, column_widths, overhang, span_width, text_width


def table_lines(table: TableDocument) -> list[str]:
    """The heading, unless no row is listed, and then a line for each row and gap."""
    entries = list(as_text(table.entries))
    rows = [entry for _, entry in entries if isinstance(entry, TableRow)]
    widths = column_widths(table.columns, rows)
    remark_at = span_width(widths) + overhang(widths, rows)
    heading = TableRow(tuple(column.title for column in table.columns))
    lines = [_row(heading, table.columns, widths, remark_at)] if rows and table.has_heading else []
    for margin, entry in entries:
        if isinstance(entry, TableGap):
            lines.append(margin + line_text(entry.summary))
        else:
            lines.append(_row(entry, table.columns, widths, remark_at))
            for text in _below(entry):
                lines += indent(text, margin + " " * INDENT).split("\n")
    return lines


def as_text(
    entries: Iterable[TableEntry], margin: str = ""
) -> Iterator[tuple[str, TableRow | TableGap]]:
    """The lines that text has, each with its margin, which a row's first cell includes."""
    for entry in filter(is_static, entries):
        if isinstance(entry, TableRow):
            has_more = entry.unfolds or entry.fetch is not None
            closed = " ▸" if has_more and not entry.open else ""
            first = margin + (entry.label or entry.texts[0]) + closed
            yield margin, replace(entry, cells=(first, *entry.cells[1:]))
            if entry.open:
                yield from as_text(entry.children, margin + " " * INDENT)
        elif isinstance(entry, TableGap):
            yield margin, entry
        elif entry.in_text == "summary":
            yield margin, TableGap(entry.summary)
        else:
            yield from as_text(entry.entries, margin)


def _below(row: TableRow) -> Iterator[str]:
    if row.digits:
        yield row.digits.to_text()
    if row.detail and row.detail.in_text:
        yield from map(printable, row.detail.text.split("\n"))
    if row.open:
        yield from (line for block in row.blocks for line in block.text_lines())


def _row(
    row: TableRow, columns: Sequence[TableColumn], widths: Sequence[int], remark_at: int
) -> str:
    texts = [printable(text) for text in row.texts]
    spanning = [texts.pop()] if len(texts) < len(columns) else []
    aligned = [
        _padded(text, width, column.numeric)
        for text, column, width in zip(texts, columns, widths, strict=False)
        if width
    ]
    cells = "".join(cell + " " * GUTTER for cell in (*aligned, *spanning))
    return (_padded(cells, remark_at, right=False) + printable(row.remark)).rstrip()


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - text_width(text))
    return padding + text if right else text + padding
