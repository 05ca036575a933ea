"""A table as static HTML: one ``<table>`` for each run of rows, and a fold around each group."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from markupsafe import Markup

from .. import markup
from ..line import Span, line_html
from ..markup import Child, faint, fold, joined, preformatted, tag
from ..pictures.legend import sparkline
from ..tensor.document import TensorDocument
from ..tensor.grid import digits_html
from ..tensor.html import body_html
from ..words import printable
from .document import TableDocument, TableEntry, TableFold, TableGap, TableRow, listed_rows
from .widths import GUTTER, column_widths, overhang

#: Where any first cell is longer than this, rows leave out the prefix of their fold.
_LONG_PATH = 44
#: In pixels, since an untrusted notebook loses lengths in ``ch``.
_CHARACTER, _SPARKLINE_WIDTH, _NARROWEST_REMARK = 7.25, 80, 100
_LEFT = "padding:0;text-align:left"
_RIGHT = "padding:0 14px 0 0"
_BELOW = "margin:0 0 6px 14px;overflow-x:auto"


def table_html(table: TableDocument) -> Markup:
    writer = _TableWriter(table)
    sections = [writer.table([writer.heading()]), *writer.sections(table.entries, "")]
    return tag("div", sections, style="max-height:50em;overflow:auto")


class _TableWriter:
    """Holds the column widths, which are fixed so that the tables of all folds line up as one."""

    def __init__(self, table: TableDocument) -> None:
        self.columns = table.columns
        self.shortens = any(len(row.texts[0]) > _LONG_PATH for row in listed_rows(table.entries))
        rows = list(self._as_drawn(table.entries, ""))
        self.widths = column_widths(table.columns, rows)
        self.has_sparklines = any(row.histogram for row in rows)
        pixels = [math.ceil((width + GUTTER) * _CHARACTER) for width in self.widths if width]
        # The column of sparklines is also the room into which spanning cells reach.
        self.spare = max(
            _SPARKLINE_WIDTH * self.has_sparklines,
            math.ceil(overhang(self.widths, rows) * _CHARACTER),
        )
        self.pixels = pixels + [self.spare] * bool(self.spare)
        self.least = sum(self.pixels) + _NARROWEST_REMARK * any(row.remark for row in rows)

    def _as_drawn(self, entries: Iterable[TableEntry], prefix: str) -> Iterator[TableRow]:
        """The rows, each with a first cell as wide as its label and badge."""
        for entry in entries:
            if isinstance(entry, TableFold):
                yield from self._as_drawn(entry.entries, entry.prefix)
            elif isinstance(entry, TableRow):
                badge = " " * (len(entry.badge) + 2) * bool(entry.badge)
                yield replace(entry, cells=(self._label(entry, prefix) + badge, *entry.cells[1:]))

    def _label(self, row: TableRow, prefix: str) -> str:
        path = row.texts[0]
        rest = path.removeprefix(prefix) if self.shortens else path
        return path if rest == path else "…" + rest.removeprefix(".")

    def table(self, rows: Sequence[Markup]) -> Markup:
        cols = [Markup('<col style="width:%dpx">') % width for width in self.pixels]
        style = f"{markup.TABLE};table-layout:fixed;width:100%;min-width:{self.least}px"
        return tag(
            "table",
            tag("colgroup", cols, Markup("<col>")),
            rows,
            style=f"{style};text-align:right;word-wrap:break-word",
        )

    def heading(self) -> Markup:
        cells = self._cells([column.title for column in self.columns], None, "")
        return _tr(cells, f"{markup.ROW};{markup.FAINT};border-bottom:{markup.RULE}")

    def sections(self, entries: Sequence[TableEntry], prefix: str) -> Iterator[Markup]:
        for are_folds, run in groupby(entries, lambda entry: isinstance(entry, TableFold)):
            written = [part for entry in run for part in self._entry(entry, prefix)]
            yield joined(written) if are_folds else self.table(written)

    def _entry(self, entry: TableEntry, prefix: str) -> Iterator[Markup]:
        if isinstance(entry, TableFold):
            inside = self.sections(entry.entries, entry.prefix)
            yield fold(line_html(entry.summary), inside, open=entry.open)
        elif isinstance(entry, TableGap):
            yield _tr(self._cells([line_html(entry.summary)], None, ""))
        else:
            yield self._row(entry, prefix)
            if entry.digits:
                yield _tr(self._cells([_digits(entry.digits, entry.digits_label)], None, ""))

    def _row(self, row: TableRow, prefix: str) -> Markup:
        path, *rest = map(printable, row.texts)
        label: Child = printable(self._label(row, prefix))
        if label != path:
            label = tag("span", label, title=path)
        # The badge stands by the path, where a narrow window does not hide it.
        first = joined([label, line_html((Span(row.badge, row.tint),)) if row.badge else ""], " ")
        picture = sparkline(row.histogram) if row.histogram else None
        style = markup.fill(markup.TONE_COLOURS[row.tint], 0.1) if row.tint else markup.ROW
        return _tr(self._cells([first, *rest], picture, printable(row.remark)), style)

    def _cells(self, cells: Sequence[Child], picture: Markup | None, remark: str) -> list[Markup]:
        is_short = len(cells) < len(self.columns)
        whole = zip(cells[:-1] if is_short else cells, self.columns, self.widths, strict=False)
        written = [
            tag("td", cell, style=_RIGHT if column.numeric else _LEFT)
            for cell, column, width in whole
            if width
        ]
        span = len(self.pixels) - len(written) + (not remark)
        if span:
            content = cells[-1] if is_short else picture
            written.append(tag("td", content, colspan=span if span > 1 else None, style=_LEFT))
        return written + [tag("td", remark, style=_LEFT)] * bool(remark)


def _tr(cells: Sequence[Markup], style: str = markup.ROW) -> Markup:
    return tag("tr", cells, style=f"{style};height:18px")


def _digits(document: TensorDocument, label: str) -> Markup:
    """Folded digits are plain text, at a seventh of the bytes of a grid."""
    digits = document.rich().digits
    if digits is None or document.parts:
        shown = body_html(document)
    elif digits.axes and (not label or digits.entries):
        shown = digits_html(digits)
    else:
        shown = preformatted(document.plain().literal)
    return tag("div", fold(faint(label), shown) if label else shown, style=_BELOW)
