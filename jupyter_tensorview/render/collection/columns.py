"""Aligned columns, as text and as HTML."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from .. import markup
from ..markup import Child, joined, tag
from ..words import printable

_GUTTER = 2
#: A longer cell pushes its own line to the right, or wraps, and leaves the others alone.
_WIDEST = 56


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
    written = []
    for at, (cell, column) in enumerate(zip(cells, columns, strict=False)):
        if at == len(cells) - 1 and len(cells) < len(columns):
            span = sum(bool(rest.width) for rest in columns[at:]) + 1
            written.append(tag("td", cell, colspan=span, style="padding:0;text-align:left"))
        elif column.width:
            css = f"padding:0 {_GUTTER}ch 0 0" if column.right else "padding:0;text-align:left"
            written.append(tag("td", cell, style=css))
    return tag("tr", written, style=style)


def spaced(text: str) -> Child:
    """A cell whose runs of spaces line figures up. Notebooks reset ``white-space`` on cells."""
    return tag("span", text, style="white-space:pre") if "  " in text or text[:1] == " " else text


def html_heading(columns: Sequence[Column]) -> Markup:
    style = f"{markup.ROW};{markup.FAINT};border-bottom:{markup.RULE}"
    return html_row([spaced(column.title) for column in columns], columns, style)


def html_table(rows: Sequence[Markup], columns: Sequence[Column]) -> Markup:
    """Its widths are fixed, so that the tables of separate folds line up as one."""
    widths = [column.width + _GUTTER for column in columns if column.width]
    # A last column of no set width takes up the slack, and whatever runs on.
    cols = joined(Markup('<col style="width:%dch">') % width for width in widths)
    style = (
        f"{markup.TABLE};table-layout:fixed;width:100%;min-width:{sum(widths)}ch;"
        "text-align:right;word-break:break-all"
    )
    return tag("table", tag("colgroup", cols, Markup("<col>")), rows, style=style)
