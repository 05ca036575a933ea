"""Drops the columns of a table that a narrow terminal has no room for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ..line import Span
from .document import TableDocument, TableEntry, TableFold, TableGap, TableRow, listed_rows
from .widths import GUTTER, column_widths, span_width, text_width

#: The columns that a narrow terminal goes without, in the order in which they are given up.
_EXPENDABLE = ("max rel", "bytes", "std", "mean", "at", "dtype")
#: Room is made for a remark of up to this length, such as "sampled". A longer one wraps.
_SHORT_REMARK = 12

Item = TypeVar("Item")


def narrowed_table(table: TableDocument, width: int) -> TableDocument:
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
