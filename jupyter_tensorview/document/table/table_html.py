"""A table as static HTML: one ``<table>`` for each run of rows, and a fold around each group."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from markupsafe import Markup

from ...tensors.display.document import TensorDocument
from ...tensors.display.grid import digits_html
from ...tensors.display.tensor_html import body_html
from ...tensors.pictures.legend import sparkline
from .. import markup
from ..line import Span, line_html
from ..markup import Child, faint, fold, joined, preformatted, tag
from ..words import printable
from .document import RowDetail, TableDocument, TableEntry, TableFold, TableGap, TableRow
from .widths import GUTTER, column_widths, overhang

#: In characters. A longer path wraps after one of its separators.
_WIDEST_PATH = 30
_NARROWEST_SPAN = 14
_PATH_PIECE = re.compile(r"\[?[^./[]+[./]?|.")
#: In pixels, since an untrusted notebook loses lengths in ``ch``.
_CHARACTER, _SPARKLINE_WIDTH = 7.25, 80
_LEFT, _RIGHT = "padding:0;text-align:left", "padding:0 14px 0 0"
_BELOW = "margin:0 0 6px 14px;overflow-x:auto"
_WRAPPED = "white-space:pre-wrap;word-break:normal;max-height:24em;overflow:auto"


def table_html(table: TableDocument) -> Markup:
    writer = _TableWriter(table)
    # One heading stands over all the tables. Where styles are dropped their columns no longer
    # line up, and the hidden heading of each one appears.
    starts_with_fold = isinstance(next(iter(table.entries), None), TableFold)
    sections = writer.sections(table.entries, "", heading=not starts_with_fold)
    top = writer.table([writer.heading(shown=True)]) if starts_with_fold else None
    return tag("div", top, sections, style="max-height:50em;overflow:auto")


class _TableWriter:
    """Holds the column widths, which are fixed so that the tables of all folds line up as one."""

    def __init__(self, table: TableDocument) -> None:
        self.columns = table.columns
        rows = list(_as_drawn(table.entries, ""))
        self.widths = column_widths(table.columns, rows)
        words = (word for row in rows for word in _PATH_PIECE.findall(row.texts[0]))
        self.widths[0] = min(self.widths[0], max([_WIDEST_PATH, *map(len, words)]))
        pixels = [math.ceil((width + GUTTER) * _CHARACTER) for width in self.widths if width]
        # The column of sparklines is also the room into which spanning cells reach.
        spare = max(
            _SPARKLINE_WIDTH * any(row.histogram for row in rows),
            math.ceil(overhang(self.widths, rows) * _CHARACTER),
        )
        self.pixels = pixels + [spare] * bool(spare)
        # The last column takes what is left, and at least the room for a word of a remark.
        last = [len(word) for row in rows for word in row.remark.split()]
        last += [_NARROWEST_SPAN for row in rows if len(row.cells) < len(self.columns)]
        self.least = sum(self.pixels) + math.ceil(
            min(max(last, default=0), _WIDEST_PATH) * _CHARACTER
        )

    def table(self, rows: Sequence[Markup]) -> Markup:
        cols = [Markup('<col width="%d">') % width for width in self.pixels]
        style = f"{markup.TABLE};table-layout:fixed;width:100%;min-width:{self.least}px"
        return tag(
            "table",
            tag("colgroup", cols, Markup("<col>")),
            rows,
            style=f"{style};text-align:right;word-wrap:break-word",
        )

    def heading(self, shown: bool) -> Markup:
        titles = [column.title for column in self.columns]
        if not shown:
            cells = (
                tag("th", title) for title, width in zip(titles, self.widths, strict=True) if width
            )
            return tag("tr", cells, style="display:none")
        style = f"{markup.ROW};{markup.FAINT};border-bottom:{markup.RULE}"
        return _tr(self._cells(titles, None, ""), style)

    def sections(
        self, entries: Sequence[TableEntry], prefix: str, heading: bool
    ) -> Iterator[Markup]:
        for are_folds, grouped in groupby(entries, lambda entry: isinstance(entry, TableFold)):
            run = list(grouped)
            written = [part for entry in run for part in self._entry(entry, prefix)]
            if heading or any(isinstance(entry, TableRow) for entry in run):
                written.insert(0, self.heading(shown=heading))
            yield joined(written) if are_folds else self.table(written)
            heading = False

    def _entry(self, entry: TableEntry, prefix: str) -> Iterator[Markup]:
        if isinstance(entry, TableFold):
            inside = self.sections(entry.entries, entry.prefix, heading=False)
            yield fold(line_html(entry.summary), inside, open=entry.open)
        elif isinstance(entry, TableGap):
            yield self._across(line_html(entry.summary))
        else:
            yield self._row(entry, prefix)
            if entry.digits:
                yield self._across(_digits(entry.digits))
            if entry.detail and entry.detail.label:
                folded = _detail(faint(entry.detail.label), entry.detail)
                yield self._across(tag("div", folded, style=_BELOW))

    def _across(self, content: Markup) -> Markup:
        return _tr([tag("td", content, colspan=len(self.pixels) + 1, style=_LEFT)])

    def _row(self, row: TableRow, prefix: str) -> Markup:
        path, *rest = map(printable, row.texts)
        # The badge stands by the path, where a narrow window does not hide it.
        badge = line_html((Span(row.badge, row.tint),)) if row.badge else None
        cells: list[Child] = [joined([self._path(path, printable(prefix)), badge], " "), *rest]
        if row.detail and not row.detail.label:
            cells[-1] = _detail(cells[-1], row.detail)
        picture = sparkline(row.histogram) if row.histogram else None
        style = markup.fill(markup.TONE_COLOURS[row.tint], 0.1) if row.tint else markup.ROW
        return _tr(self._cells(cells, picture, printable(row.remark)), style)

    def _path(self, path: str, prefix: str) -> Child:
        label = _label(path, prefix)
        if len(label) <= self.widths[0]:
            return label if label == path else tag("span", label, title=path)
        # A browser wraps between inline blocks. Notebooks remove <wbr>.
        pieces = (
            tag("span", each, style="display:inline-block") for each in _PATH_PIECE.findall(label)
        )
        return tag("span", pieces, title=path, style="display:inline-block;margin-right:10px")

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


def _as_drawn(entries: Iterable[TableEntry], prefix: str) -> Iterator[TableRow]:
    """The rows, each with a first cell as wide as its label and badge."""
    for entry in entries:
        if isinstance(entry, TableFold):
            yield from _as_drawn(entry.entries, entry.prefix)
        elif isinstance(entry, TableRow):
            badge = " " * (len(entry.badge) + 2) * bool(entry.badge)
            yield replace(entry, cells=(_label(entry.texts[0], prefix) + badge, *entry.cells[1:]))


def _label(path: str, prefix: str) -> str:
    rest = path.removeprefix(prefix)
    return path if rest in (path, "") else "…" + rest.removeprefix(".")


def _tr(cells: Sequence[Markup], style: str = markup.ROW) -> Markup:
    return tag("tr", cells, style=f"{style};height:18px")


def _detail(summary: Child, detail: RowDetail) -> Markup:
    return fold(summary, preformatted(detail.text, style=_WRAPPED), open=detail.open)


def _digits(document: TensorDocument) -> Markup:
    digits = document.rich().digits
    is_plain = digits is not None and digits.axes and not document.parts
    return tag(
        "div", digits_html(digits) if digits and is_plain else body_html(document), style=_BELOW
    )
