"""Drops the columns of a table that a narrow terminal has no room for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ..line import Span
from .document import TableDocument, TableEntry, TableFold, TableGap, TableRow
from .table_text import as_text
from .widths import GUTTER, INDENT, SHORT_REMARK, column_widths, span_width, text_width

Item = TypeVar("Item")
AnyTable = TypeVar("AnyTable", bound=TableDocument)


def narrowed_table(table: AnyTable, width: int) -> AnyTable:
    columns = table.columns
    rows = [entry for _, entry in as_text(table.entries) if isinstance(entry, TableRow)]
    widths = dict(enumerate(column_widths(columns, rows)))
    remark = min(max((text_width(row.remark) for row in rows), default=0), SHORT_REMARK)
    room = width - remark if remark else width + GUTTER
    dropped = []
    for at in table.expendable:
        if span_width(widths.values()) > room and widths.pop(at):
            dropped.append(at)
    kept = [at for at in range(len(columns)) if at not in dropped]
    entries = [_narrowed_entry(entry, kept, len(columns), width) for entry in table.entries]
    if dropped:
        titles = ", ".join(columns[at].title for at in dropped)
        entries.append(TableGap((Span(f"(no room for: {titles})", "faint"),)))
    return replace(table, columns=_picked(columns, kept), entries=tuple(entries))


def _narrowed_entry(entry: TableEntry, kept: Sequence[int], columns: int, width: int) -> TableEntry:
    if isinstance(entry, TableGap):
        return entry
    if isinstance(entry, TableFold):
        inside = (_narrowed_entry(each, kept, columns, width) for each in entry.entries)
        return replace(entry, entries=tuple(inside))
    cells, width = entry.cells, width - INDENT
    is_short = len(cells) < columns
    return replace(
        entry,
        cells=(*_picked(cells[:-1], kept), cells[-1]) if is_short else _picked(cells, kept),
        children=tuple(_narrowed_entry(each, kept, columns, width) for each in entry.children),
        blocks=tuple(block.narrowed(width) for block in entry.blocks),
    )


def _picked(items: Sequence[Item], positions: Sequence[int]) -> tuple[Item, ...]:
    return tuple(items[at] for at in positions if at < len(items))
