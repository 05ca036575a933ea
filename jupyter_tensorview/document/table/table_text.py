"""A table as aligned text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent

from ...tensors.display.tensor_text import to_text as tensor_text
from ..line import line_text
from ..words import printable
from .document import TableColumn, TableDocument, TableEntry, TableFold, TableGap, TableRow
from .widths import GUTTER, column_widths, overhang, span_width, text_width


def table_lines(table: TableDocument) -> list[str]:
    """The heading, unless no row is listed, and then a line for each row and gap."""
    entries = list(_unfolded(table.entries))
    rows = [entry for entry in entries if isinstance(entry, TableRow)]
    widths = column_widths(table.columns, rows)
    remark_at = span_width(widths) + overhang(widths, rows)
    heading = TableRow(tuple(column.title for column in table.columns))
    lines = [_row(heading, table.columns, widths, remark_at)] if rows else []
    for entry in entries:
        if isinstance(entry, TableGap):
            lines.append(line_text(entry.summary))
            continue
        lines.append(_row(entry, table.columns, widths, remark_at))
        if entry.digits:
            lines += indent(tensor_text(entry.digits), "  ").split("\n")
        if entry.detail and entry.detail.in_text:
            lines += (f"  {printable(line)}" for line in entry.detail.text.split("\n"))
    return lines


def _unfolded(entries: Iterable[TableEntry]) -> Iterator[TableRow | TableGap]:
    for entry in entries:
        if not isinstance(entry, TableFold):
            yield entry
        elif entry.in_text == "summary":
            yield TableGap(entry.summary)
        else:
            yield from _unfolded(entry.entries)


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
