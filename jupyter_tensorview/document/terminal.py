"""Fits the text of a document to the width of a terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from .collection.document import CollectionDocument
from .comparison.document import ComparisonDocument
from .line import Span
from .report.document import Embedded, Report
from .table.document import TableDocument, TableEntry, TableFold, TableGap, TableRow, listed_rows
from .table.widths import GUTTER, column_widths, span_width, text_width
from .writers import Document, write_text

#: The columns that a narrow terminal goes without, in the order in which they are given up.
_EXPENDABLE = ("max rel", "bytes", "std", "mean", "at", "dtype")
#: A word and the spaces after it.
_PIECE = re.compile(r"\S+\s*|\s+")
_HANGING_INDENT = 4
#: Room is made for a remark of up to this length, such as "sampled". A longer one wraps.
_SHORT_REMARK = 12

Item = TypeVar("Item")


def fitted_text(document: Document, width: int) -> str:
    """The document's text, with tables narrowed and whatever is still too long wrapped."""
    lines = write_text(_narrowed(document, width)).split("\n")
    return "\n".join(piece for line in lines for piece in _wrapped(line, width))


def _narrowed(document: Document, width: int) -> Document:
    match document:
        case Report(blocks):
            return Report(
                tuple(
                    replace(block, document=_narrowed(block.document, width))
                    if isinstance(block, Embedded)
                    else block
                    for block in blocks
                )
            )
        case CollectionDocument(table=table):
            return replace(document, table=_narrowed_table(table, width))
        case ComparisonDocument(pairs=TableDocument() as table):
            return replace(document, pairs=_narrowed_table(table, width))
    return document


def _narrowed_table(table: TableDocument, width: int) -> TableDocument:
    titles = [column.title for column in table.columns]
    rows = list(listed_rows(each for each in table.entries if not _is_only_a_summary(each)))
    widths = dict(zip(titles, column_widths(table.columns, rows), strict=True))
    remark = min(max((text_width(row.remark) for row in rows), default=0), _SHORT_REMARK)
    room = width - remark if remark else width + GUTTER
    dropped = []
    for title in _EXPENDABLE:
        if span_width(widths.values()) > room and widths.pop(title, 0):
            dropped.append(title)
    if not dropped:
        return table
    kept = [at for at, title in enumerate(titles) if title not in dropped]
    note = TableGap((Span(f"(no room for: {', '.join(dropped)})", "faint"),))
    entries = (_narrowed_entry(entry, kept, len(titles)) for entry in table.entries)
    return TableDocument(_picked(table.columns, kept), (*entries, note))


def _is_only_a_summary(entry: TableEntry) -> bool:
    return isinstance(entry, TableFold) and entry.in_text == "summary"


def _narrowed_entry(entry: TableEntry, kept: Sequence[int], columns: int) -> TableEntry:
    if isinstance(entry, TableFold):
        inside = (_narrowed_entry(each, kept, columns) for each in entry.entries)
        return replace(entry, entries=tuple(inside))
    if not isinstance(entry, TableRow):
        return entry
    if len(entry.cells) == columns:
        return replace(entry, cells=_picked(entry.cells, kept))
    return replace(entry, cells=(*_picked(entry.cells[:-1], kept), entry.cells[-1]))


def _picked(items: Sequence[Item], positions: Sequence[int]) -> tuple[Item, ...]:
    return tuple(items[at] for at in positions if at < len(items))


def _wrapped(line: str, width: int) -> Iterator[str]:
    """Breaks at spaces, and inside a word only if it is longer than a line."""
    if text_width(line) <= width:
        yield line
        return
    indent = " " * min(len(line) - len(line.lstrip()) + _HANGING_INDENT, width // 2)
    current = ""
    for piece in _PIECE.findall(line):
        if current.strip() and text_width((current + piece).rstrip()) > width:
            yield current.rstrip()
            current = indent
        for char in piece:
            if not char.isspace() and text_width(current + char) > width:
                yield current.rstrip()
                current = indent
            current += char
    yield current.rstrip()
