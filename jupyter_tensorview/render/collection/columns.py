"""Aligned columns, as text and as HTML."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from .. import markup
from ..markup import Child, tag
from ..words import printable

_GUTTER = 2
#: A longer cell pushes its own line to the right, or wraps, and leaves the others alone.
_WIDEST = 90
#: The last column takes what room is left, of at least this many pixels, and wraps.
_NARROWEST_LAST = 100
#: In pixels, since an untrusted notebook loses lengths in ``ch``.
_CHARACTER = 7.25
_RIGHT = "padding:0 14px 0 0"
_LEFT = "padding:0;text-align:left"


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    right: bool = False


def fit_columns(
    titles: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str]
) -> list[Column]:
    """A short row's last cell runs on to the end of the line. An empty column has no width."""
    widths = [0] * len(titles)
    for row in rows:
        for at, cell in enumerate(row if len(row) == len(titles) else row[:-1]):
            widths[at] = max(widths[at], _width(printable(cell)))
    return [
        Column(title, width and min(max(width, len(title)), _WIDEST), title in right)
        for title, width in zip(titles, widths, strict=True)
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def text_row(cells: Sequence[str], columns: Sequence[Column]) -> str:
    padded = []
    for at, (cell, column) in enumerate(zip(map(printable, cells), columns, strict=False)):
        runs_on = at == len(cells) - 1 and len(cells) < len(columns)
        padding = " " * (column.width - _width(cell))
        if column.width or runs_on:
            padded.append(padding + cell if column.right and not runs_on else cell + padding)
    return (" " * _GUTTER).join(padded).rstrip()


def text_heading(columns: Sequence[Column]) -> str:
    return text_row([column.title for column in columns], columns)


def html_row(cells: Sequence[Child], columns: Sequence[Column], style: str = markup.ROW) -> Markup:
    """The last cell runs on to the end of the table."""
    *fixed, last = cells
    written = [
        tag("td", cell, style=_RIGHT if column.right else _LEFT)
        for cell, column in zip(fixed, columns, strict=False)
        if column.width
    ]
    span = 1 + sum(bool(column.width) for column in columns[len(fixed) : -1])
    written.append(
        tag("td", last, colspan=span if span > 1 else None, style=_LEFT if last else "padding:0")
    )
    return tag("tr", written, style=f"{style};height:18px")


def spaced(text: str) -> Child:
    """A cell whose runs of spaces line figures up. Notebooks reset ``white-space`` on cells."""
    return tag("span", text, style="white-space:pre") if "  " in text or text[:1] == " " else text


def html_heading(columns: Sequence[Column]) -> Markup:
    style = f"{markup.ROW};{markup.FAINT};border-bottom:{markup.RULE}"
    return html_row([spaced(column.title) for column in columns], columns, style)


def html_table(rows: Sequence[Markup], columns: Sequence[Column]) -> Markup:
    """Its widths are fixed, so that the tables of separate folds line up as one."""
    *fixed, last = columns
    widths = [math.ceil((column.width + _GUTTER) * _CHARACTER) for column in fixed if column.width]
    cols = [Markup('<col style="width:%dpx">') % width for width in widths]
    least = sum(widths) + _NARROWEST_LAST * bool(last.width)
    style = f"{markup.TABLE};table-layout:fixed;width:100%;min-width:{least}px;text-align:right"
    return tag(
        "table", tag("colgroup", cols, Markup("<col>")), rows, style=f"{style};word-wrap:break-word"
    )
