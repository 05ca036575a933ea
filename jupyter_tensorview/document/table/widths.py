"""The widths of a table's columns, in characters of a monospace font."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

from ..words import printable
from .document import TableColumn, TableRow

#: Between two columns, and for each level of a tree.
GUTTER = INDENT = 2
#: Room is made for a remark of up to this length, such as "sampled". A longer one wraps.
SHORT_REMARK = 12
#: A longer cell pushes its own line to the right, or wraps, and leaves the others alone.
_WIDEST = 90


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def column_widths(columns: Sequence[TableColumn], rows: Iterable[TableRow]) -> list[int]:
    """A column that no row fills has width 0, and is left out."""
    widths = [0] * len(columns)
    for row in rows:
        texts = row.texts
        for at, text in enumerate(texts if len(texts) == len(columns) else texts[:-1]):
            widths[at] = max(widths[at], text_width(printable(text)))
    return [
        width and min(max(width, len(column.title)), _WIDEST)
        for column, width in zip(columns, widths, strict=True)
    ]


def span_width(widths: Iterable[int]) -> int:
    """The width of columns side by side, each with the gutter after it."""
    return sum(width + GUTTER for width in widths if width)


def overhang(widths: Sequence[int], rows: Iterable[TableRow]) -> int:
    """How far remarks move right to clear the cells that span columns before them."""
    needs = [
        min(text_width(printable(row.texts[-1])), _WIDEST)
        + GUTTER
        - span_width(widths[len(row.cells) - 1 :])
        for row in rows
        if row.remark and len(row.cells) < len(widths)
    ]
    return max([0, *needs])
