"""A table as static HTML: one ``<table>`` for each run of rows, and a fold around each group."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from markupsafe import Markup

from .. import markup
from ..line import Span, line_html
from ..markup import Child, faint, fold, joined, preformatted, tag
from ..words import printable
from .document import (
    RowDetail,
    TableDocument,
    TableEntry,
    TableFold,
    TableGap,
    TableRow,
    cell_line,
    is_static,
    listed_rows,
)
from .sparkline import sparkline
from .widths import GUTTER, INDENT, SHORT_REMARK, column_widths, overhang

#: In characters. A longer path wraps after one of its separators, as does a column that `wraps`.
_WIDEST_PATH = 30
#: A first column that wraps holds code or prose, which is what the table is about.
_WIDEST_PROSE = 64
#: More columns than this may not fit, which the reader must then be told.
_FEW_COLUMNS = 5
_PATH_PIECE = re.compile(r"\[?[^./[]+[./]?|.")
#: In pixels, since an untrusted notebook loses lengths in ``ch``.
_CHARACTER, _SPARKLINE_WIDTH = 7.25, 80
_LEFT, _RIGHT = "padding:0;text-align:left", "padding:0 14px 0 0"
_PLAIN = "vertical-align:top;padding:1px 16px 1px 0;font-weight:normal"
_HEADING = f"{markup.ROW};{markup.FAINT};border-bottom:{markup.RULE}"
_BELOW = "margin:0 0 6px 14px;overflow-x:auto"
#: Its words are in its style, so that they are never seen where the styles are dropped.
_CUE = f"{markup.FAINT};display:list-item;list-style:inside '↔ a wider window shows more columns'"
_WRAPPED = "white-space:pre-wrap;word-break:normal;max-height:24em;overflow:auto"


def table_html(table: TableDocument) -> Markup:
    may_not_fit = table.expendable or len(table.columns) > _FEW_COLUMNS
    if not may_not_fit and all(map(_is_cells_alone, table.entries)):
        return _plain_html(table)
    writer = _TableWriter(table)
    # One heading stands over all the tables. Where styles are dropped their columns no longer
    # line up, and the hidden heading of each one appears.
    starts_with_fold = any(map(_folds, table.entries[:1]))
    sections = writer.sections(table.entries, "", 0, heading=not starts_with_fold)
    top = writer.table(writer.heading(shown=True)) if starts_with_fold else None
    # A tree opens only as far as is worth seeing, so it needs no bar to scroll down.
    style = "overflow:auto" if writer.is_tree else "max-height:50em;overflow:auto"
    sizes = ";".join(f"--c{at}:{_size_from(room)}" for at, room in writer.rooms.items())
    fitting = f"container-type:inline-size;contain-intrinsic-width:{writer.least}px;{sizes}"
    cue = f"{_CUE};font-size:0;font-size:calc(12px - {_size_from(writer.least)})"
    return tag("div", tag("div", top, sections, style=style), tag("div", style=cue), style=fitting)


def _size_from(room: int) -> str:
    """A size of type that is zero where the table has fewer pixels than this.

    It takes the place of a media query, for which there is no style sheet. A viewer that drops it
    shows every column, and scrolls.
    """
    return f"clamp(0px,(100cqw - {room}px)*999,12px)"


def _is_cells_alone(entry: TableEntry) -> bool:
    return isinstance(entry, TableRow) and entry == TableRow(entry.cells, entry.order)


def _plain_html(table: TableDocument) -> Markup:
    """With nothing to fold there is one ``<table>``, so the browser can choose the widths."""

    def row(name: str, cells: Sequence[Child], style: str) -> Markup:
        rest = len(table.columns) - len(cells)
        written = []
        for at, (cell, column) in enumerate(zip(cells, table.columns, strict=False)):
            span = rest + 1 if rest and at == len(cells) - 1 else None
            side = "right" if column.numeric and not span else "left"
            written.append(tag(name, cell, colspan=span, style=f"text-align:{side};{_PLAIN}"))
        return tag("tr", written, style=style)

    titles = [column.title for column in table.columns]
    rows = [row("th", titles, _HEADING)] if table.has_heading else []
    for each in listed_rows(table.entries):
        rows.append(row("td", [line_html(cell_line(cell)) for cell in each.cells], markup.ROW))
    return tag("table", rows, style=markup.TABLE)


class _TableWriter:
    """Holds the column widths, which are fixed so that the tables of all folds line up as one."""

    def __init__(self, table: TableDocument) -> None:
        self.columns, self.has_heading = table.columns, table.has_heading
        self.is_tree = any(row.unfolds for row in listed_rows(table.entries))
        rows = list(_as_drawn(table.entries, "", int(self.is_tree)))
        widths = column_widths(self.columns, rows)
        self.widths = [
            min(width, _WIDEST_PATH) if column.wraps else width
            for column, width in zip(self.columns, widths, strict=True)
        ]
        words = (word for row in rows for word in _PATH_PIECE.findall(row.texts[0]))
        widest = _WIDEST_PROSE if self.columns[0].wraps else max([_WIDEST_PATH, *map(len, words)])
        self.widths[0] = min(widths[0], widest)
        self.pixels = {
            at: math.ceil((width + GUTTER) * _CHARACTER)
            for at, width in enumerate(self.widths)
            if width
        }
        # The column of sparklines is also the room into which spanning cells reach.
        spare = max(
            _SPARKLINE_WIDTH if any(row.histogram for row in rows) else 0,
            math.ceil(overhang(self.widths, rows) * _CHARACTER),
        )
        if spare:
            self.pixels[len(self.columns)] = spare
        # The last column takes what is left, and at least the room for a short remark.
        has_last = any(row.remark or len(row.cells) < len(self.columns) for row in rows)
        last = math.ceil(SHORT_REMARK * _CHARACTER) if has_last else 0
        self.least = sum(self.pixels.values()) + last
        #: For each column that may be dropped, the pixels that the table needs to keep it.
        self.rooms, self.narrowest = dict[int, int](), self.least
        for at in filter(self.pixels.__contains__, table.expendable):
            self.rooms[at] = self.narrowest
            self.narrowest -= self.pixels[at]

    def table(self, rows: Sequence[Markup], inset: int = 0) -> Markup:
        """Rows that start `inset` pixels from the left edge, and line up with all the others."""
        cols = (
            tag(
                "col",
                width=pixels - (0 if at else inset),
                style=at in self.rooms and f"width:calc(var(--c{at})*{pixels}/12)",
            )
            for at, pixels in self.pixels.items()
        )
        style = f"{markup.TABLE};table-layout:fixed;width:100%;min-width:{self.least - inset}px"
        if self.rooms:
            style += f";min-width:max({self.narrowest - inset}px,0cqw)"
        if inset:  # in a summary, whose triangle must stand on the same line
            style += ";display:inline-table;vertical-align:top"
        return tag(
            "table",
            tag("colgroup", cols, tag("col")),
            rows,
            style=f"{style};text-align:right;word-wrap:break-word",
        )

    def heading(self, shown: bool) -> list[Markup]:
        titles = [column.title for column in self.columns]
        if not self.has_heading:
            return []
        if shown:
            return [_tr(self._cells(titles, None, ""), _HEADING)]
        cells = (
            tag("th", title) for title, width in zip(titles, self.widths, strict=True) if width
        )
        return [tag("tr", cells, style="display:none")]

    def sections(
        self, entries: Sequence[TableEntry], prefix: str, depth: int, heading: bool
    ) -> Iterator[Markup]:
        for are_folds, grouped in groupby(filter(is_static, entries), _folds):
            run = list(grouped)
            written = [part for entry in run for part in self._entry(entry, prefix, depth)]
            has_rows = not (are_folds or self.is_tree) and any(
                isinstance(entry, TableRow) for entry in run
            )
            if heading or has_rows:
                written[:0] = self.heading(shown=heading)
            yield joined(written) if are_folds else self.table(written)
            heading = False

    def _entry(self, entry: TableEntry, prefix: str, depth: int) -> Iterator[Markup]:
        inset = math.ceil((depth + self.is_tree) * INDENT * _CHARACTER)
        if isinstance(entry, TableGap):
            yield self._across(line_html(entry.summary), inset)
        elif isinstance(entry, TableFold):
            inside = self.sections(entry.entries, entry.prefix, depth, heading=False)
            yield _fold(line_html(entry.summary), inside, entry.open, inset)
        elif _folds(entry):
            summary = self.table([self._row(entry, prefix, 0)], inset)
            blocks = [block.to_html() for block in entry.blocks]
            below = [*_below(entry), *([tag("div", blocks, style=_BELOW)] if blocks else [])]
            above = tag("div", below, style=f"margin-left:{inset}px") if below else None
            children = self.sections(entry.children, prefix, depth + 1, heading=False)
            yield _fold(summary, joined([above, children]), entry.open, inset)
        else:
            yield self._row(entry, prefix, inset)
            yield from (self._across(content, inset) for content in _below(entry))

    def _across(self, content: Markup, inset: int) -> Markup:
        return _tr([tag("td", content, colspan=len(self.pixels) + 1, style=_inset_by(inset))])

    def _row(self, row: TableRow, prefix: str, inset: int) -> Markup:
        path, *rest = (line_html(cell_line(cell)) for cell in row.cells)
        if row.label or isinstance(row.cells[0], str):
            path = self._path(printable(row.texts[0]), printable(_label(row, prefix)))
        # The badge stands by the path, where a narrow window does not hide it.
        badge = line_html((Span(row.badge, row.tint),)) if row.badge else None
        cells: list[Child] = [joined([path, badge], " "), *rest]
        if row.detail and not row.detail.label:
            cells[-1] = _detail(cells[-1], row.detail)
        picture = sparkline(row.histogram) if row.histogram else None
        style = markup.fill(markup.TONE_COLOURS[row.tint], 0.1) if row.tint else markup.ROW
        return _tr(self._cells(cells, picture, printable(row.remark), inset), style)

    def _path(self, path: str, label: str) -> Markup:
        if len(label) <= self.widths[0]:
            return joined([label]) if label == path else tag("span", label, title=path)
        # A browser wraps between inline blocks. Notebooks remove <wbr>.
        pieces = (
            tag("span", each, style="display:inline-block") for each in _PATH_PIECE.findall(label)
        )
        return tag("span", pieces, title=path, style="display:inline-block;margin-right:10px")

    def _style(self, at: int, numeric: bool, inset: int) -> str:
        style = _RIGHT if numeric else _inset_by(0 if at else inset)
        return f"{style};font-size:var(--c{at})" if at in self.rooms else style

    def _cells(
        self, cells: Sequence[Child], picture: Markup | None, remark: str, inset: int = 0
    ) -> list[Markup]:
        is_short = len(cells) < len(self.columns)
        whole = zip(cells[:-1] if is_short else cells, self.columns, self.widths, strict=False)
        written = [
            tag("td", cell, style=self._style(at, column.numeric, inset))
            for at, (cell, column, width) in enumerate(whole)
            if width
        ]
        span = len(self.pixels) - len(written) + (not remark)
        if span:
            content = cells[-1] if is_short else picture
            written.append(tag("td", content, colspan=span if span > 1 else None, style=_LEFT))
        return [*written, tag("td", remark, style=_LEFT)] if remark else written


def _folds(entry: TableEntry) -> bool:
    if isinstance(entry, TableRow):
        return entry.unfolds
    return isinstance(entry, TableFold)


def _as_drawn(entries: Iterable[TableEntry], prefix: str, depth: int) -> Iterator[TableRow]:
    """The rows, each with a first cell as wide as its indent, label and badge."""
    for entry in entries:
        if isinstance(entry, TableFold):
            yield from _as_drawn(entry.entries, entry.prefix, depth)
        elif isinstance(entry, TableRow):
            badge = " " * (len(entry.badge) + GUTTER) if entry.badge else ""
            first = " " * (depth * INDENT) + _label(entry, prefix) + badge
            yield replace(entry, cells=(first, *entry.cells[1:]))
            yield from _as_drawn(entry.children, prefix, depth + 1)


def _label(row: TableRow, prefix: str) -> str:
    path = row.texts[0]
    rest = path.removeprefix(prefix)
    return row.label or (path if rest in (path, "") else "…" + rest.removeprefix("."))


def _inset_by(pixels: int) -> str:
    return f"padding:0 0 0 {pixels}px;text-align:left" if pixels else _LEFT


def _fold(summary: Markup, content: Child, is_open: bool, inset: int) -> Markup:
    if not inset:
        return fold(summary, content, open=is_open)
    # The triangle hangs in the margin, so that the summary can be a whole row.
    style = f"cursor:pointer;list-style-position:outside;margin-left:{inset}px"
    return tag("details", tag("summary", summary, style=style), content, open=is_open)


def _below(row: TableRow) -> Iterator[Markup]:
    if row.digits:
        yield tag("div", row.digits.to_html(), style=_BELOW)
    if row.detail and row.detail.label:
        yield tag("div", _detail(faint(row.detail.label), row.detail), style=_BELOW)


def _tr(cells: Sequence[Markup], style: str = markup.ROW) -> Markup:
    return tag("tr", cells, style=f"{style};height:18px")


def _detail(summary: Child, detail: RowDetail) -> Markup:
    return fold(summary, preformatted(detail.text, style=_WRAPPED), open=detail.open)
